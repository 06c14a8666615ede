#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <tern/address.hpp>

namespace tern {

/// How many of their 128 leading bits two IP addresses have in common.
inline int common_prefix(const Address& a, const Address& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.ip, b.ip);
  return (8 * static_cast<int>(in_a - a.ip.begin())) +
         (in_a != a.ip.end() ? std::countl_zero(static_cast<std::uint8_t>(*in_a ^ *in_b)) : 0);
}

}  // namespace tern
