#include "perf/nat.hpp"

#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <array>
#include <bit>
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

std::uint16_t find_port(const std::string& device) {
  for (std::uint16_t port = 0; port < RTE_MAX_ETHPORTS; ++port) {
    std::array<char, RTE_ETH_NAME_MAX_LEN> name{};
    if (rte_eth_dev_is_valid_port(port) != 0 &&
        rte_eth_dev_get_name_by_port(port, name.data()) == 0 &&
        (device == name.data() || device == std::to_string(port))) {
      return port;
    }
  }
  apps::usage_error("--nat: the EAL has no port of that name or number");
}

}  // namespace

Nat::Nat(const std::string& device, const Address& own, const Address& peer, std::size_t aliases)
    : port_(find_port(device)) {
  rte_eth_dev_info info{};
  if (!own.is_ipv4() || rte_eth_dev_info_get(port_, &info) != 0 || info.nb_rx_queues == 0) {
    apps::usage_error("--nat: give the port of --link, which must have an IPv4 address");
  }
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
  for (std::uint16_t queue = 0; queue < on_receive_.size(); ++queue) {
    rte_eth_remove_rx_callback(port_, queue, on_receive_[queue]);
    rte_eth_remove_tx_callback(port_, queue, on_transmit_[queue]);
  }
}

}  // namespace tern::perf
