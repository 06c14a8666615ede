#include "perf/nat.hpp"

#include <fmt/core.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>

#include "common/tool.hpp"

namespace tern::perf {
namespace {

// It travels as a callback's pointer, since another thread may still be in one that was removed.
struct Rule {
  rte_be16_t source;
  rte_be16_t destination;
  std::uint32_t aliases;
};

struct Headers {
  rte_ether_hdr ethernet;
  rte_ipv4_hdr ip;
  rte_udp_hdr udp;
};
static_assert(sizeof(Headers) == 42);

// A packet to an alias becomes one from that alias. Tern leaves the UDP checksum empty on IPv4.
std::uint16_t translate(std::span<rte_mbuf*> packets, void* packed_rule) {
  const auto rule = std::bit_cast<Rule>(packed_rule);
  for (rte_mbuf* packet : packets) {
    Headers& headers = *rte_pktmbuf_mtod(packet, Headers*);
    if (packet->data_len < sizeof headers ||
        headers.ethernet.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
        headers.ip.next_proto_id != IPPROTO_UDP || headers.udp.src_port != rule.source) {
      continue;
    }
    if (const rte_be16_t number = headers.udp.dst_port ^ rule.destination;
        rte_be_to_cpu_16(number) < rule.aliases) {
      headers.udp.src_port ^= number;
      headers.udp.dst_port ^= number;
    }
  }
  return static_cast<std::uint16_t>(packets.size());
}

std::optional<std::uint16_t> find_port(const std::string& link) {
  for (std::uint16_t port = 0; port < RTE_MAX_ETHPORTS; ++port) {
    std::array<char, RTE_ETH_NAME_MAX_LEN> name{};
    if (rte_eth_dev_is_valid_port(port) != 0 &&
        rte_eth_dev_get_name_by_port(port, name.data()) == 0 &&
        (link.starts_with(fmt::format("ethdev:{},", name.data())) ||
         link.starts_with(fmt::format("ethdev:{},", port)))) {
      return port;
    }
  }
  return std::nullopt;
}

}  // namespace

Nat::Nat(const std::string& link, const Address& own, const Address& peer, std::size_t aliases) {
  const std::optional<std::uint16_t> port = find_port(link);
  rte_eth_dev_info info{};
  if (!port || !own.is_ipv4() || link.contains(';') || link.contains("vlan=") ||
      rte_eth_dev_info_get(*port, &info) != 0) {
    apps::usage_error("--nat: it needs tern-perf on one ethdev link, with IPv4 and no VLAN");
  }
  // Otherwise an alias would have port 0.
  if (std::min(own.port, peer.port) < aliases) {
    apps::usage_error("--nat: the ports of both ends must be at least --peers");
  }
  port_ = *port;
  const auto rule = [&](const Address& from, const Address& to) {
    return std::bit_cast<void*>(Rule{rte_cpu_to_be_16(from.port), rte_cpu_to_be_16(to.port),
                                     static_cast<std::uint32_t>(aliases)});
  };
  const auto in = [](std::uint16_t, std::uint16_t, rte_mbuf** packets, std::uint16_t count,
                     std::uint16_t, void* how) { return translate({packets, count}, how); };
  const auto out = [](std::uint16_t, std::uint16_t, rte_mbuf** packets, std::uint16_t count,
                      void* how) { return translate({packets, count}, how); };
  for (std::uint16_t queue = 0; queue < info.nb_rx_queues; ++queue) {
    on_receive_.push_back(rte_eth_add_rx_callback(port_, queue, in, rule(peer, own)));
    on_transmit_.push_back(rte_eth_add_tx_callback(port_, queue, out, rule(own, peer)));
  }
}

Nat::~Nat() {
  for (std::uint16_t queue = 0; queue < static_cast<std::uint16_t>(on_receive_.size()); ++queue) {
    rte_eth_remove_rx_callback(port_, queue, on_receive_[queue]);
    rte_eth_remove_tx_callback(port_, queue, on_transmit_[queue]);
  }
}

}  // namespace tern::perf
