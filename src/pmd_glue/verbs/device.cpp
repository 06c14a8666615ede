#include "pmd_glue/verbs/device.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string>

#include <tern/status.hpp>

#include "pmd_glue/ip.hpp"
#include "pmd_glue/system_call.hpp"

namespace tern::link::verbs {
namespace {

constexpr std::uint16_t kSmallestMtu = 1024;
constexpr const char* kSoftRoce = "`rdma link add rxe0 type rxe netdev NAME` makes one in software";

struct Registration final : Mapping {
  Registration(mem::Bytes bytes, ibv_mr* of)
      : Mapping({bytes, reinterpret_cast<std::uintptr_t>(bytes.data()), of->lkey}), region(of) {}

  Owned<ibv_mr, ibv_dereg_mr> region;
};

[[noreturn]] void refuse(const Address& address, const std::string& problem) {
  throw Error(Status::system_error, fmt::format("verbs:{}: {}", format_ip(address), problem));
}

}  // namespace

EventChannel open_event_channel() {
  EventChannel channel(rdma_create_event_channel());
  if (!channel || fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0) {
    throw_system_error(
        "use RDMA", fmt::format("it needs a device, the rdma_ucm module and the ibverbs-providers "
                                "package; {}",
                                kSoftRoce));
  }
  return channel;
}

CmId create_id(rdma_event_channel* channel, void* context) {
  rdma_cm_id* id = nullptr;
  return CmId(rdma_create_id(channel, &id, context, RDMA_PS_UDP) == 0 ? id : nullptr);
}

Device::Device(const Address& address)
    : address_(address), channel_(open_event_channel()), id_(create_id(channel_.get(), nullptr)) {
  if (!id_ || rdma_bind_addr(id_.get(), SocketAddress(address).get()) != 0 ||
      context() == nullptr) {
    refuse(address, fmt::format("no RDMA device has this address; give one of an interface that "
                                "`rdma link` lists; {}",
                                kSoftRoce));
  }
  ibv_port_attr attributes{};
  domain_.reset(ibv_alloc_pd(context()));
  if (!domain_ || ibv_query_port(context(), port(), &attributes) != 0) {
    throw_system_error("open the RDMA device");
  }
  const std::string name = ibv_get_device_name(context()->device);
  mtu_ = static_cast<std::uint16_t>(128U << attributes.active_mtu);
  is_roce_ = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  if (context()->device->transport_type != IBV_TRANSPORT_IB) {
    refuse(address, name + " has no UD queue pairs, as iWARP has none; use a udp: or ethdev: link");
  }
  if (mtu_ < kSmallestMtu) {
    refuse(address,
           fmt::format("{} has an MTU of {}, and {} is needed; raise its interface's MTU to "
                       "1100 or more",
                       name, mtu_, kSmallestMtu));
  }
  pkey_index_ = static_cast<std::uint16_t>(
      std::max(0, ibv_get_pkey_index(context(), port(), id_->route.addr.addr.ibaddr.pkey)));
  if (int node = 0;
      std::ifstream(std::string(context()->device->ibdev_path) + "/device/numa_node") >> node) {
    socket_ = node;
  }
}

bool Device::has_carrier() const {
  ibv_port_attr attributes{};
  return ibv_query_port(context(), port(), &attributes) == 0 && attributes.state == IBV_PORT_ACTIVE;
}

std::unique_ptr<Mapping> Device::map(mem::Bytes memory, bool writable) const {
  ibv_mr* region = ibv_reg_mr(domain(), const_cast<std::byte*>(memory.data()), memory.size(),
                              writable ? IBV_ACCESS_LOCAL_WRITE : 0);
  if (region != nullptr) {
    return std::make_unique<Registration>(memory, region);
  }
  const int error = errno;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const bool limited = (error == ENOMEM || error == EPERM) && limit.rlim_cur != RLIM_INFINITY;
  const std::string doing =
      fmt::format("register {} KiB with the RDMA device", memory.size() / 1024);
  const std::string remedy = fmt::format(
      "the memlock limit is {} KiB: raise it with `ulimit -l unlimited`, LimitMEMLOCK=infinity in "
      "a "
      "systemd unit, or --ulimit memlock=-1 for a container",
      limit.rlim_cur / 1024);
  errno = error;
  throw_system_error(doing, limited ? remedy : "");
}

}  // namespace tern::link::verbs
