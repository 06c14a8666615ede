#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <tern/address.hpp>

#include "support/pattern.hpp"

namespace tern::sim {

/// At 100 Gb/s, whole nanoseconds would change a link's rate.
using ExactTime = std::chrono::duration<double, std::nano>;

inline ExactTime time_on_wire(std::size_t bytes, double gbit_per_s) {
  return ExactTime(static_cast<double>(8 * bytes) / gbit_per_s);
}

/// Each leaf of a fabric is a subnet: addresses are 10.LEAF.RAIL.HOST, with hosts from 1.
inline constexpr std::size_t kLeafByte = 13;
inline constexpr std::uint8_t kLeafBits = 8 * (kLeafByte + 1);

inline std::size_t host_index(const Address& address, std::size_t hosts_per_leaf) {
  return (address.ip[kLeafByte] * hosts_per_leaf) + address.ip.back() - 1U;
}

struct Packet {
  Address from;
  Address to;
  test::Buffer bytes;
  /// By a switch, with ECN.
  bool marked = false;

  [[nodiscard]] std::size_t rail() const { return from.ip[14]; }
};

}  // namespace tern::sim
