#include "pmd_glue/ethdev/steering.hpp"

#include <rte_flow.h>

#include <algorithm>
#include <array>
#include <vector>

#include "pmd_glue/link.hpp"

namespace tern::link {
namespace {

constexpr std::size_t kShortestKey = 40;

// The Toeplitz hash's input ends with the destination port, and key bit k feeds input bit i into
// hash bit i + 31 - k. With one key bit set, the hash is the port's low bits in reverse.
std::vector<std::uint8_t> rss_key(std::size_t bytes, bool ipv6) {
  const unsigned input_bits = 8 * (ipv6 ? 36 : 12);
  const unsigned bit = input_bits - kSteeredBits + 31;
  std::vector<std::uint8_t> key(bytes);
  key.at(bit / 8) = 0x80U >> (bit % 8);
  return key;
}

std::uint16_t rss_queue(std::uint32_t hash, std::uint16_t queues) {
  unsigned low_bits = 0;
  for (unsigned i = 0; i < kSteeredBits; ++i) {
    low_bits = low_bits << 1U | (hash >> i & 1U);
  }
  return static_cast<std::uint16_t>(home_of(static_cast<std::uint16_t>(low_bits), queues));
}

}  // namespace

std::uint64_t rss_types(const rte_eth_dev_info& info, bool ipv6) {
  return info.flow_type_rss_offloads &
         (ipv6 ? RTE_ETH_RSS_NONFRAG_IPV6_UDP : RTE_ETH_RSS_NONFRAG_IPV4_UDP);
}

void steer_by_rss(std::uint16_t port, std::uint16_t queues, bool ipv6) {
  rte_eth_dev_info info{};
  if (rte_eth_dev_info_get(port, &info) != 0 || rss_types(info, ipv6) == 0 ||
      info.reta_size < (1U << kSteeredBits)) {
    return;
  }
  std::vector<std::uint8_t> key =
      rss_key(std::max<std::size_t>(info.hash_key_size, kShortestKey), ipv6);
  rte_eth_rss_conf conf{};
  conf.rss_key = key.data();
  conf.rss_key_len = static_cast<std::uint8_t>(key.size());
  conf.rss_hf = rss_types(info, ipv6);
  if (rte_eth_dev_rss_hash_update(port, &conf) != 0) {
    return;
  }
  std::vector<rte_eth_rss_reta_entry64> table((info.reta_size + RTE_ETH_RETA_GROUP_SIZE - 1U) /
                                              RTE_ETH_RETA_GROUP_SIZE);
  for (unsigned hash = 0; hash < info.reta_size; ++hash) {
    rte_eth_rss_reta_entry64& group = table[hash / RTE_ETH_RETA_GROUP_SIZE];
    group.mask = UINT64_MAX;
    group.reta[hash % RTE_ETH_RETA_GROUP_SIZE] = rss_queue(hash, queues);
  }
  rte_eth_dev_rss_reta_update(port, table.data(), info.reta_size);
}

FlowRule::FlowRule(std::uint16_t port, const Interface& interface, std::uint16_t udp_port,
                   std::uint16_t queue)
    : port_(port) {
  rte_flow_attr attributes{};
  attributes.ingress = 1;
  rte_flow_item_udp udp{};
  rte_flow_item_udp udp_mask{};
  udp.hdr.dst_port = rte_cpu_to_be_16(udp_port);
  udp_mask.hdr.dst_port = UINT16_MAX;
  const auto item = [](rte_flow_item_type type) {
    return rte_flow_item{type, nullptr, nullptr, nullptr};
  };
  const std::array pattern{item(RTE_FLOW_ITEM_TYPE_ETH),
                           item(interface.ipv6 ? RTE_FLOW_ITEM_TYPE_IPV6 : RTE_FLOW_ITEM_TYPE_IPV4),
                           rte_flow_item{RTE_FLOW_ITEM_TYPE_UDP, &udp, nullptr, &udp_mask},
                           item(RTE_FLOW_ITEM_TYPE_END)};
  const rte_flow_action_queue target{queue};
  const std::array actions{rte_flow_action{RTE_FLOW_ACTION_TYPE_QUEUE, &target},
                           rte_flow_action{RTE_FLOW_ACTION_TYPE_END, nullptr}};
  rte_flow_error error{};
  if (rte_flow_validate(port, &attributes, pattern.data(), actions.data(), &error) == 0) {
    flow_ = rte_flow_create(port, &attributes, pattern.data(), actions.data(), &error);
  }
}

FlowRule::~FlowRule() {
  if (rte_flow_error error{}; flow_ != nullptr) {
    rte_flow_destroy(port_, flow_, &error);
  }
}

}  // namespace tern::link
