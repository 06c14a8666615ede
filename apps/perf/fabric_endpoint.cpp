#include "perf/fabric_endpoint.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace tern::perf {
namespace {

struct Introduction {
  sockaddr_in name;
  std::uint64_t key;
  std::uint64_t address;
};

Introduction exchange(int control, Introduction own) {
  if (send(control, &own, sizeof own, MSG_NOSIGNAL) != sizeof own ||
      recv(control, &own, sizeof own, MSG_WAITALL) != sizeof own) {
    throw std::runtime_error("stdin must be a socket to the other end");
  }
  return own;
}

Address address_in(const Introduction& introduction) {
  return Address::from_ipv4(introduction.name.sin_addr.s_addr, ntohs(introduction.name.sin_port));
}

fi_info* find(const std::string& provider, Api api) {
  const std::unique_ptr<fi_info, void (*)(fi_info*)> hints(fi_allocinfo(), fi_freeinfo);
  const std::uint64_t accesses = api == Api::atomic ? FI_ATOMIC : FI_RMA;
  hints->caps = FI_TAGGED | (api != Api::tag ? accesses : 0);
  hints->addr_format = FI_SOCKADDR_IN;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->mr_mode = FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  // Nothing else tells that a write has arrived.
  hints->tx_attr->op_flags = api == Api::put ? FI_DELIVERY_COMPLETE : 0;
  fi_info* found = nullptr;
  check_fabric(fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints.get(), &found), "getinfo");
  return found;
}

}  // namespace

void check_fabric(ssize_t result, const char* call) {
  if (result < 0) {
    throw std::runtime_error(fmt::format("{}: {}", call, fi_strerror(static_cast<int>(-result))));
  }
}

FabricEndpoint::Objects::~Objects() {
  std::for_each(rbegin(), rend(), fi_close);
}

template <class Object>
void FabricEndpoint::own(int result, const char* call, Object* const& object) {
  check_fabric(result, call);
  objects_.push_back(&object->fid);
}

FabricEndpoint::FabricEndpoint(const std::string& provider, Api api, std::span<std::byte> region,
                               int control) {
  info_.reset(find(provider, api));
  inject_limit = info_->tx_attr->inject_size;
  queue_limit = std::min(info_->tx_attr->size, info_->rx_attr->size);
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_mr* memory = nullptr;
  fi_av_attr of_vector{};
  fi_cq_attr of_queue{};
  of_queue.format = FI_CQ_FORMAT_CONTEXT;
  of_queue.size = 2 * kLargestWindow;
  own(fi_fabric(info_->fabric_attr, &fabric, nullptr), "fabric", fabric);
  own(fi_domain(fabric, info_.get(), &domain, nullptr), "domain", domain);
  own(fi_av_open(domain, &of_vector, &vector_, nullptr), "av_open", vector_);
  own(fi_cq_open(domain, &of_queue, &queue_, nullptr), "cq_open", queue_);
  Introduction introduction{};
  if (api != Api::tag) {
    own(fi_mr_reg(domain, region.data(), region.size(), FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0,
                  &memory, nullptr),
        "mr_reg", memory);
    introduction.key = fi_mr_key(memory);
  }
  if ((info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0) {
    introduction.address = reinterpret_cast<std::uintptr_t>(region.data());
  }
  own(fi_endpoint(domain, info_.get(), &endpoint, nullptr), "endpoint", endpoint);
  check_fabric(fi_ep_bind(endpoint, &vector_->fid, 0), "ep_bind");
  check_fabric(fi_ep_bind(endpoint, &queue_->fid, FI_TRANSMIT | FI_RECV), "ep_bind");
  check_fabric(fi_enable(endpoint), "enable");
  std::size_t size = sizeof introduction.name;
  check_fabric(fi_getname(&endpoint->fid, &introduction.name, &size), "getname");
  const Introduction theirs = exchange(control, introduction);
  own_ = address_in(introduction);
  add_other(other_ = address_in(theirs));
  key = theirs.key;
  address = theirs.address;
}

void FabricEndpoint::add_other(const Address& other) {
  const sockaddr_in name{AF_INET, htons(other.port), {other.ipv4()}, {}};
  check_fabric(fi_av_insert(vector_, &name, 1, &others.emplace_back(), 0, nullptr) - 1,
               "av_insert");
}

void FabricEndpoint::add_aliases(const std::string& link, std::size_t count) {
  nat_.emplace(link, own_, other_, count);
  while (others.size() < count) {
    add_other(alias_of(other_, others.size()));
  }
}

std::span<const fi_cq_entry> FabricEndpoint::poll() {
  ssize_t count = fi_cq_read(queue_, entries_.data(), entries_.size());
  if (count == -FI_EAVAIL) {
    fi_cq_err_entry failure{};
    fi_cq_readerr(queue_, &failure, 0);
    count = -failure.err;
  }
  if (count == -FI_EAGAIN) {
    return {};
  }
  check_fabric(count, "an operation");
  return std::span(entries_).first(static_cast<std::size_t>(count));
}

}  // namespace tern::perf
