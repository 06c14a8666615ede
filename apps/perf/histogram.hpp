#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

namespace tern::perf {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Round-trip times in constant memory: exact to 2 us, and to 0.1% above.
class Histogram {
 public:
  void add(std::chrono::nanoseconds round_trip) {
    const auto ns = static_cast<std::uint64_t>(round_trip.count());
    const auto bits = static_cast<std::uint64_t>(std::bit_width(ns));
    const std::uint64_t shift = std::max<std::uint64_t>(bits, kBits + 1) - kBits - 1;
    ++counts_[(shift << kBits) + (ns >> shift)];
    ++count_;
    total_ += ns;
  }

  void add(const Histogram& other) {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
    count_ += other.count_;
    total_ += other.total_;
  }

  /// These two give half a round trip, in microseconds.
  [[nodiscard]] double mean() const {
    return to_half_us(total_) / static_cast<double>(std::max<std::uint64_t>(count_, 1));
  }

  [[nodiscard]] double quantile(double fraction) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(fraction * static_cast<double>(count_)));
    std::uint64_t index = 0;
    for (std::uint64_t seen = counts_[0]; seen < rank; seen += counts_[index]) {
      ++index;
    }
    const std::uint64_t shift = std::max<std::uint64_t>(index >> kBits, 1) - 1;
    return to_half_us((index - (shift << kBits)) << shift);
  }

 private:
  static constexpr std::uint64_t kBits = 10;

  static double to_half_us(std::uint64_t ns) { return static_cast<double>(ns) / 2000; }

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>((65 - kBits) << kBits);
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace tern::perf
