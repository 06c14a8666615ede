#include "fabric/info.hpp"

#include <rdma/providers/fi_log.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string_view>

#include "fabric/addresses.hpp"
#include "fabric/object.hpp"
#include "fabric/runtime.hpp"

namespace tern::fabric {
namespace {

constexpr std::uint64_t kMessages = FI_MSG | FI_TAGGED;
constexpr std::uint64_t kAccesses = FI_RMA | FI_ATOMIC;
constexpr std::uint64_t kMessageWays = FI_SEND | FI_RECV;
constexpr std::uint64_t kAccessWays = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr std::uint64_t kDomainCaps = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr std::uint64_t kTransmitCaps = kMessages | kAccesses | FI_SEND | FI_READ | FI_WRITE;
constexpr std::uint64_t kReceiveCaps = kMessages | kAccesses | FI_RECV | FI_REMOTE_READ |
                                       FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV |
                                       FI_SOURCE | FI_RMA_EVENT;
constexpr std::uint64_t kAllCaps = kDomainCaps | kTransmitCaps | kReceiveCaps;
constexpr std::uint64_t kOrder = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
                                 FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
constexpr std::uint64_t kAnyTagFormat = 0xaaaaaaaaaaaaaaaa;
constexpr std::size_t kMostObjects = 1024;

void expect(bool met, const char* hint) {
  if (!met) {
    FI_INFO(&provider, FI_LOG_CORE, "cannot meet the hint %s\n", hint);
    throw Refusal{FI_ENODATA};
  }
}

bool is_within(std::uint64_t bits, std::uint64_t allowed) {
  return (bits & ~allowed) == 0;
}

/// The application's hints, with zeros for what it left out.
struct Hints {
  explicit Hints(const fi_info* given)
      : info(or_zeros(given)),
        tx(or_zeros(info.tx_attr)),
        rx(or_zeros(info.rx_attr)),
        ep(or_zeros(info.ep_attr)),
        domain(or_zeros(info.domain_attr)),
        fabric(or_zeros(info.fabric_attr)),
        takes_our_keys(info.domain_attr == nullptr || (domain.mr_mode & FI_MR_PROV_KEY) != 0) {}

  template <class Attributes>
  static Attributes or_zeros(const Attributes* given) {
    return given != nullptr ? *given : Attributes{};
  }

  fi_info info;
  fi_tx_attr tx;
  fi_rx_attr rx;
  fi_ep_attr ep;
  fi_domain_attr domain;
  fi_fabric_attr fabric;
  bool takes_our_keys;
};

std::uint64_t choose_caps(const Hints& hints) {
  std::uint64_t possible = kAllCaps;
  if (!hints.takes_our_keys) {
    possible &= ~(kAccesses | kAccessWays | FI_RMA_EVENT);
  }
  // The next message is given its place in such a buffer only when the application polls.
  if (hints.domain.data_progress == FI_PROGRESS_AUTO) {
    possible &= ~FI_MULTI_RECV;
  }
  std::uint64_t caps = hints.info.caps != 0 ? hints.info.caps : possible;
  caps |= (caps & (kMessages | kAccesses)) == 0 ? kMessages : 0;
  caps |= (caps & kMessages) != 0 && (caps & kMessageWays) == 0 ? kMessageWays : 0;
  caps |= (caps & kAccesses) != 0 && (caps & kAccessWays) == 0 ? kAccessWays : 0;
  caps |= hints.tx.caps | hints.rx.caps | hints.domain.caps | kDomainCaps;
  expect(is_within(caps, possible),
         "caps (RMA and atomics need FI_MR_PROV_KEY, and FI_MULTI_RECV manual progress)");
  return caps;
}

void describe_endpoint(fi_info& info, const Hints& hints, const Settings& settings) {
  const std::size_t depth = settings.max_operations / 2;
  fi_tx_attr& tx = *info.tx_attr;
  fi_rx_attr& rx = *info.rx_attr;
  fi_ep_attr& ep = *info.ep_attr;
  tx.caps = info.caps & kTransmitCaps;
  rx.caps = info.caps & kReceiveCaps;
  tx.op_flags = hints.tx.op_flags;
  rx.op_flags = hints.rx.op_flags;
  tx.msg_order = rx.msg_order = kOrder;
  tx.size = rx.size = depth;
  tx.iov_limit = rx.iov_limit = kMostVectors;
  tx.inject_size = kMaxInject;
  tx.rma_iov_limit = 1;
  ep.type = FI_EP_RDM;
  ep.protocol = FI_PROV_SPECIFIC | kDefaultPort;
  ep.protocol_version = 1;
  ep.max_msg_size = kLongestMessage;
  ep.max_order_raw_size = ep.max_order_war_size = ep.max_order_waw_size = sizeof(std::uint64_t);
  ep.mem_tag_format = kAnyTagFormat >> ((info.caps & FI_MSG) != 0 ? 1U : 0U);
  ep.tx_ctx_cnt = ep.rx_ctx_cnt = 1;

  expect(hints.ep.type == FI_EP_UNSPEC || hints.ep.type == ep.type, "ep_attr.type");
  expect(hints.ep.protocol == 0 || hints.ep.protocol == ep.protocol, "ep_attr.protocol");
  expect(std::bit_width(hints.ep.mem_tag_format) <= std::bit_width(ep.mem_tag_format),
         "mem_tag_format; with FI_MSG, tags have 63 bits");
  expect(hints.ep.max_msg_size <= ep.max_msg_size, "max_msg_size");
  expect(std::max({hints.ep.max_order_raw_size, hints.ep.max_order_war_size,
                   hints.ep.max_order_waw_size}) <= ep.max_order_raw_size,
         "max_order sizes");
  expect(hints.ep.tx_ctx_cnt <= 1 && hints.ep.rx_ctx_cnt <= 1, "for several or shared contexts");
  expect(hints.ep.auth_key_size == 0 && hints.domain.auth_key_size == 0, "auth_key");
  expect(is_within(tx.op_flags, FI_COMPLETION | FI_INJECT | kLevels) &&
             is_within(rx.op_flags, FI_COMPLETION | (info.caps & FI_MULTI_RECV)),
         "op_flags");
  expect(is_within(hints.tx.msg_order | hints.rx.msg_order, kOrder), "msg_order");
  expect((hints.tx.comp_order | hints.rx.comp_order) == 0, "comp_order");
  expect(std::max(hints.tx.size, hints.rx.size) <= depth, "size; raise TERN_MAX_OPERATIONS");
  expect(std::max(hints.tx.iov_limit, hints.rx.iov_limit) <= kMostVectors &&
             hints.tx.rma_iov_limit <= 1,
         "iov_limit");
  expect(hints.tx.inject_size <= tx.inject_size, "inject_size");
}

template <class Choice>
Choice or_else(Choice asked, Choice otherwise) {
  return asked != Choice{} ? asked : otherwise;
}

void describe_domain(fi_info& info, const Hints& hints, const Settings& settings) {
  const fi_domain_attr& asked = hints.domain;
  fi_domain_attr& domain = *info.domain_attr;
  domain.caps = kDomainCaps;
  domain.threading = or_else(asked.threading, FI_THREAD_SAFE);
  domain.control_progress = or_else(asked.control_progress, FI_PROGRESS_AUTO);
  domain.data_progress = or_else(asked.data_progress, FI_PROGRESS_MANUAL);
  domain.resource_mgmt = FI_RM_ENABLED;
  domain.av_type = asked.av_type;
  domain.mr_mode = (info.caps & kAccesses) != 0 ? FI_MR_PROV_KEY : 0;
  domain.mr_key_size = domain.cq_data_size = sizeof(std::uint64_t);
  domain.cq_cnt = domain.cntr_cnt = domain.ep_cnt = kMostObjects;
  domain.tx_ctx_cnt = domain.rx_ctx_cnt = kMostObjects;
  domain.max_ep_tx_ctx = domain.max_ep_rx_ctx = domain.mr_iov_limit = 1;
  domain.mr_cnt = settings.max_regions;
  domain.max_err_data = kLongestErrorText;

  expect(asked.cq_data_size <= domain.cq_data_size, "cq_data_size");
  expect(asked.mr_iov_limit <= 1 && asked.mr_cnt <= domain.mr_cnt, "mr_iov_limit or mr_cnt");
  expect(asked.max_ep_tx_ctx <= 1 && asked.max_ep_rx_ctx <= 1 &&
             (asked.max_ep_stx_ctx | asked.max_ep_srx_ctx) == 0,
         "for several or shared contexts");
}

struct Ends {
  std::optional<Address> source;
  std::optional<Address> destination;
};

int family_of(std::uint32_t format) {
  expect(format <= FI_SOCKADDR_IN6, "addr_format");
  if (format < FI_SOCKADDR_IN) {
    return AF_UNSPEC;
  }
  return format == FI_SOCKADDR_IN ? AF_INET : AF_INET6;
}

Ends read_ends(const char* node, const char* service, std::uint64_t flags, const fi_info& hints) {
  Ends ends{read_name(hints.src_addr, hints.src_addrlen),
            read_name(hints.dest_addr, hints.dest_addrlen)};
  if (node != nullptr || service != nullptr) {
    std::optional<Address>& named =
        (flags & FI_SOURCE) != 0 || node == nullptr ? ends.source : ends.destination;
    named = resolve(node, service, family_of(hints.addr_format));
    expect(named.has_value(), "node or service");
  }
  return ends;
}

// Just one answer: Open MPI would share its ranks out over all, whether or not peers reach them.
Interface choose_interface(const Ends& ends, const Hints& hints, const Config& config) {
  std::optional<Address> wanted =
      ends.source && ends.source->is_host() ? ends.source : std::nullopt;
  std::vector<Interface> candidates;
  if (!config.link.empty()) {
    candidates = {{config.link.substr(0, config.link.find(':')), config.address()}};
    if (!candidates[0].address.is_host()) {
      throw Error(Status::invalid_argument, "the link needs an address that peers can reach");
    }
  } else {
    candidates = kernel_interfaces();
    if (!wanted && ends.destination && hints.domain.name == nullptr) {
      wanted = source_towards(*ends.destination);
      expect(wanted.has_value(), "for a destination that has no route");
    }
    if (wanted && wanted->is_loopback()) {
      candidates = {{"lo", {wanted->ip}}};
    }
  }
  const int family = family_of(hints.info.addr_format);
  const auto found = std::ranges::find_if(candidates, [&](const Interface& each) {
    return (!wanted || wanted->ip == each.address.ip) &&
           (family == AF_UNSPEC || each.address.is_ipv4() == (family == AF_INET)) &&
           (!ends.destination || ends.destination->is_ipv4() == each.address.is_ipv4()) &&
           (hints.domain.name == nullptr || each.name == hints.domain.name);
  });
  expect(found != candidates.end(), "for the source address or the domain's name");
  return {found->name, {found->address.ip, ends.source.value_or(Address{}).port}};
}

template <class Pointer>
Pointer* allocated(Pointer* pointer) {
  require(pointer != nullptr, FI_ENOMEM);
  return pointer;
}

void set_name(const Address& address, void*& name, std::size_t& size) {
  size = name_bytes(address.is_ipv4());
  name = allocated(std::malloc(size));
  write_name(address, name, &size);
}

}  // namespace

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints_given, fi_info** result) noexcept try {
  const Hints hints(hints_given);
  expect(version >= FI_VERSION(1, 5), "for an API before 1.5");
  expect(hints.fabric.name == nullptr || std::string_view(hints.fabric.name) == kName,
         "fabric_attr.name");
  const Config config = read_config();
  std::unique_ptr<fi_info, void (*)(fi_info*)> info(allocated(fi_allocinfo()), fi_freeinfo);
  info->caps = choose_caps(hints);
  describe_endpoint(*info, hints, config.settings);
  describe_domain(*info, hints, config.settings);

  const Ends ends = read_ends(node, service, flags, hints.info);
  const Interface interface = choose_interface(ends, hints, config);
  info->addr_format = interface.address.is_ipv4() ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
  set_name(interface.address, info->src_addr, info->src_addrlen);
  if (ends.destination) {
    set_name(*ends.destination, info->dest_addr, info->dest_addrlen);
  }
  info->domain_attr->name = allocated(strdup(interface.name.c_str()));
  info->fabric_attr->name = allocated(strdup(kName));
  info->fabric_attr->prov_version = provider.version;
  *result = info.release();
  return 0;
} catch (...) {
  result_of_exception();
  return -FI_ENODATA;
}

}  // namespace tern::fabric
