#pragma once

#include <bit>
#include <cstdint>

#include <tern/address.hpp>

#include "mempool/bytes.hpp"

namespace tern {

/// How many of their 128 leading bits two IP addresses have in common.
inline int common_prefix(const Address& a, const Address& b) {
  const auto differing = [&](std::size_t at) {
    return __builtin_bswap64(mem::load<std::uint64_t>(&mem::bytes_of(a.ip)[at]) ^
                             mem::load<std::uint64_t>(&mem::bytes_of(b.ip)[at]));
  };
  return differing(0) != 0 ? std::countl_zero(differing(0)) : 64 + std::countl_zero(differing(8));
}

}  // namespace tern
