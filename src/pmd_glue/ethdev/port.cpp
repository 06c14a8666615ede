#include "pmd_glue/ethdev/port.hpp"

#include <fmt/core.h>
#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include <tern/status.hpp>

#include "pmd_glue/option_list.hpp"

namespace tern::link {
namespace {

constexpr std::uint16_t kDescriptors = 1024;
// Enough for both descriptor rings, af_xdp's fill queue, the bursts and the lcore caches.
constexpr unsigned kMbufs = 8191;

std::array<std::atomic<bool>, RTE_MAX_ETHPORTS> claimed;

std::string name_of(std::uint16_t id) {
  std::array<char, RTE_ETH_NAME_MAX_LEN> name{};
  rte_eth_dev_get_name_by_port(id, name.data());
  return name.data();
}

std::uint16_t find_port(std::string_view name) {
  std::string ports;
  for (std::uint16_t id = rte_eth_find_next(0); id < RTE_MAX_ETHPORTS;
       id = rte_eth_find_next(id + 1)) {
    if (name == name_of(id) || name == std::to_string(id)) {
      return id;
    }
    append_item(ports, fmt::format("{} ({})", id, name_of(id)));
  }
  throw Error(Status::invalid_argument,
              fmt::format("no DPDK port {}; {}", quoted(name),
                          ports.empty() ? "the EAL found none: give it --vdev or -a, before `--`"
                                        : "the ports are " + ports));
}

bool is_memif_server(std::uint16_t id) {
  rte_eth_dev_info info{};
  const rte_devargs* device =
      rte_eth_dev_info_get(id, &info) == 0 ? rte_dev_devargs(info.device) : nullptr;
  return device != nullptr &&
         std::string_view(device->args).find("role=server") != std::string_view::npos;
}

std::size_t buffer_bytes(std::uint16_t mtu) {
  const std::size_t vlan_tags = 8;
  return std::max<std::size_t>(
      RTE_MBUF_DEFAULT_DATAROOM,
      RTE_ALIGN_CEIL(mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + vlan_tags, std::size_t{1024}));
}

}  // namespace

Port::Claim::Claim(std::string_view name) : id(find_port(name)) {
  if (claimed.at(id).exchange(true)) {
    throw Error(Status::invalid_argument,
                fmt::format("DPDK port {} is in use by another context", name_of(id)));
  }
}

Port::Claim::~Claim() {
  claimed[id] = false;
}

Port::Port(std::string_view name, std::uint16_t mtu)
    : claim_(name),
      pool_(kMbufs, buffer_bytes(mtu), rte_eth_dev_socket_id(id())),
      rx_descriptors_(kDescriptors) {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(id(), &info), "query");
  driver_ = info.driver_name;
  rte_eth_conf conf{};
  conf.rxmode.mtu = mtu;
  check(rte_eth_dev_configure(id(), 1, 1, &conf), fmt::format("set mtu={} on", mtu));
  std::uint16_t tx_descriptors = kDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id(), &rx_descriptors_, &tx_descriptors), "size");
  const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(id()));
  check(rte_eth_rx_queue_setup(id(), 0, rx_descriptors_, socket, nullptr, pool_.get()),
        "set up the receive queue of");
  check(rte_eth_tx_queue_setup(id(), 0, tx_descriptors, socket, nullptr),
        "set up the transmit queue of");
  check(rte_eth_macaddr_get(id(), &mac_), "read the address of");
  const int result = rte_eth_dev_start(id());
  if (result != 0 && driver_ == "net_memif") {
    throw Error(Status::system_error,
                fmt::format("cannot start DPDK port {}: a memif client needs its server running "
                            "first, and a server needs a socket of its own",
                            name_of(id())));
  }
  check(result, "start");
}

Port::~Port() {
  // Stopping a memif port unmaps the rings under the other end's feet, so let that go idle first.
  // The driver also frees memory twice if both ends stop at once, so they wait for different times.
  if (driver_ == "net_memif") {
    std::this_thread::sleep_for(std::chrono::milliseconds(is_memif_server(id()) ? 100 : 50));
  }
  rte_eth_dev_stop(id());
}

void Port::check(int result, std::string_view doing) const {
  if (result != 0) {
    throw Error(Status::system_error, fmt::format("cannot {} DPDK port {} ({}): {}", doing,
                                                  name_of(id()), driver_, rte_strerror(-result)));
  }
}

std::uint16_t Port::queue_frames() const {
  // af_packet ignores the descriptor count.
  const std::uint16_t af_packet_ring = 512;
  return driver_ == "net_af_packet" ? af_packet_ring : rx_descriptors_;
}

bool Port::polls_without_system_call() const {
  return driver_ != "net_af_xdp" && driver_ != "net_tap" && driver_ != "net_pcap";
}

bool Port::needs_single_frames() const {
  // It taps the interface before the kernel cuts a batch up, and truncates what it sees.
  return driver_ == "net_af_packet";
}

}  // namespace tern::link
