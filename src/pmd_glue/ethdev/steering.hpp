// Asks a NIC to put each datagram in the queue that home_of() gives for its destination port.
// Whatever it does not do, the queues make up for by handing packets over.
#pragma once

#include <rte_ethdev.h>

#include <cstdint>

#include "pmd_glue/ethdev/packet.hpp"

struct rte_flow;  // NOLINT(readability-identifier-naming)

namespace tern::link {

/// The RSS types to configure the port with; 0 if it cannot hash UDP ports.
std::uint64_t rss_types(const rte_eth_dev_info& info, bool ipv6);

/// Sets a key under which the hash depends on the destination port alone, and the table to match.
void steer_by_rss(std::uint16_t port, std::uint16_t queues, bool ipv6);

/// An rte_flow rule for one UDP port, for as long as this exists, if the driver takes it.
class FlowRule {
 public:
  FlowRule(std::uint16_t port, const Interface& interface, std::uint16_t udp_port,
           std::uint16_t queue);
  ~FlowRule();
  FlowRule(const FlowRule&) = delete;
  FlowRule& operator=(const FlowRule&) = delete;

 private:
  std::uint16_t port_;
  rte_flow* flow_ = nullptr;
};

}  // namespace tern::link
