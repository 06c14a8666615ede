// What a tern-perf client and server say to each other.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <tern/tern.hpp>

namespace tern::perf {

inline constexpr Tag kRequestTag = 0x9e2f0001;
inline constexpr Tag kReportTag = 0x9e2f0002;
inline constexpr Tag kDataTag = 0x9e2f0003;

/// Never sent: a receive for it ends when the connection does.
inline constexpr Tag kGoneTag = 0x9e2f0004;
inline constexpr Tag kSideStreamTag = 0x9e2f0005;
inline constexpr HandlerId kDataHandler = 1;

enum class Api : std::uint32_t { tag, am, rpc, stream, put, get, atomic };
inline constexpr std::array kApiNames{"tag", "am", "rpc", "stream", "put", "get", "atomic"};

enum class Test : std::uint32_t { lat, rate, bw };

inline constexpr std::uint64_t kLargestSize = std::uint64_t{16} << 30U;
inline constexpr std::uint64_t kLargestWindow = 16384;
/// Several times a server CPU's share of its last cache.
inline constexpr std::uint8_t kColdBits = 27;

constexpr std::uint64_t default_window(Test test, Api api = Api::tag) {
  if (test == Test::lat) {
    return 1;
  }
  if (test == Test::bw) {
    return 8;
  }
  return api == Api::tag ? 1024 : 512;
}

struct Plan {
  Test test = Test::lat;
  std::uint16_t verify = 0;
  /// If not 0, each message has another buffer, out of 2^this bytes.
  std::uint8_t cold_bits = 0;
  /// Whether a SideStream runs meanwhile.
  std::uint8_t beside_stream = 0;
  std::uint64_t size = 0;
  /// Messages in flight, on all the connections together.
  std::uint64_t window = 1;
  Api api = Api::tag;
  /// Further connections between the same two workers, through the client's Nat.
  std::uint32_t aliases = 0;

  [[nodiscard]] std::size_t connections() const { return std::size_t{aliases} + 1; }
  [[nodiscard]] std::uint64_t window_to_each() const { return window / connections(); }
  [[nodiscard]] bool is_cold() const { return cold_bits != 0; }
  [[nodiscard]] bool uses_handler() const { return api == Api::am || api == Api::rpc; }
  [[nodiscard]] bool is_remote_access() const { return api >= Api::put; }
  /// Whether a round trip is a message and its echo, rather than one operation.
  [[nodiscard]] bool is_echoed() const {
    return test == Test::lat && api != Api::rpc && !is_remote_access();
  }

  /// The bytes that come back for each message: its echo, the start of it, or a read.
  [[nodiscard]] std::uint64_t answer_size() const {
    const std::uint64_t short_reply = 32;
    if (test == Test::lat || is_remote_access()) {
      return size;
    }
    return api == Api::rpc ? std::min(size, short_reply) : 0;
  }

  /// The largest window whose verified buffers stay within 1 GiB.
  [[nodiscard]] std::uint64_t window_limit() const {
    const std::uint64_t fitting = (std::uint64_t{1} << 30U) / std::max<std::uint64_t>(size, 1);
    return std::clamp<std::uint64_t>(verify != 0 ? fitting : kLargestWindow, 1, kLargestWindow);
  }

  [[nodiscard]] bool is_valid() const {
    return test <= Test::bw && api <= Api::atomic && size <= kLargestSize && window >= 1 &&
           window <= window_limit() && cold_bits <= (verify != 0 ? 0 : kColdBits) &&
           (beside_stream == 0 || test == Test::lat) &&
           (aliases == 0 || (aliases < window && test != Test::lat && verify == 0));
  }
};

struct Request {
  enum class Kind : std::uint64_t {
    start,
    /// Report once `sent` messages have been delivered.
    settle,
    /// Report, then serve the plan's test on the bare link until told there to stop.
    bare,
    /// Another test follows, from new workers. It has no answer.
    expect_more,
    /// From each alias, before the start. Both have the client's random token as `sent`. It has no
    /// answer.
    join,
  };

  Kind kind = Kind::start;
  Plan plan{};
  std::uint64_t sent = 0;
};

/// The answer to a request.
struct Report {
  enum class Problem : std::uint64_t { none, no_room, no_bare_port };

  Problem problem = Problem::none;
  std::uint64_t delivered = 0;
  std::uint64_t corrupt = 0;
  std::uint64_t retransmits = 0;
  /// Of the session's region.
  Key key{};
};

}  // namespace tern::perf
