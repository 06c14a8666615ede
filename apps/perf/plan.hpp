// What a tern-perf client and server say to each other.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tern/tern.hpp>

namespace tern::perf {

inline constexpr Tag kRequestTag = 0x9e2f0001;
inline constexpr Tag kReportTag = 0x9e2f0002;
inline constexpr Tag kDataTag = 0x9e2f0003;

enum class Test : std::uint32_t { lat, rate, bw };

inline constexpr std::uint64_t kLargestSize = std::uint64_t{16} << 30U;
inline constexpr std::uint64_t kLargestWindow = 16384;

constexpr std::uint64_t default_window(Test test) {
  if (test == Test::lat) {
    return 1;
  }
  return test == Test::rate ? 2048 : 8;
}

struct Plan {
  Test test = Test::lat;
  std::uint32_t verify = 0;
  std::uint64_t size = 0;
  /// Messages in flight.
  std::uint64_t window = 1;

  /// The largest window whose verified buffers stay within 1 GiB.
  [[nodiscard]] std::uint64_t window_limit() const {
    const std::uint64_t fitting = (std::uint64_t{1} << 30U) / std::max<std::uint64_t>(size, 1);
    return std::clamp<std::uint64_t>(verify != 0 ? fitting : kLargestWindow, 1, kLargestWindow);
  }

  [[nodiscard]] bool is_valid() const {
    return test <= Test::bw && size <= kLargestSize && window >= 1 && window <= window_limit();
  }
};

struct Request {
  enum class Kind : std::uint64_t {
    start,
    /// Report once `sent` messages have been delivered.
    settle,
    /// Report, then serve the plan's test on the bare link until told there to stop.
    bare,
  };

  Kind kind = Kind::start;
  Plan plan{};
  std::uint64_t sent = 0;
};

/// The answer to every request.
struct Report {
  enum class Problem : std::uint64_t { none, no_room, no_bare_port };

  Problem problem = Problem::none;
  std::uint64_t delivered = 0;
  std::uint64_t corrupt = 0;
  std::uint64_t retransmits = 0;
};

}  // namespace tern::perf
