#pragma once

#include <rte_cycles.h>

#include <cstdint>

#include "mempool/datagram.hpp"

namespace tern::lcore {

/// The time stamp counter, in nanoseconds. It needs a running EAL.
class Clock {
 public:
  [[nodiscard]] Time now() const {
    return Time(
        static_cast<std::int64_t>(static_cast<__uint128_t>(rte_rdtsc()) * scale_ >> kShift));
  }

 private:
  static constexpr unsigned kShift = 32;

  std::uint64_t scale_ = (std::uint64_t{1'000'000'000} << kShift) / rte_get_tsc_hz();
};

}  // namespace tern::lcore
