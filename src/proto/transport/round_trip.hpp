#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "mempool/datagram.hpp"

namespace tern::transport {

/// The longest that a polling receiver holds an ack back.
inline constexpr Duration kAckDelay = std::chrono::microseconds(25);

/// A longer hold may include a guess at how long the frame waited for a poll.
inline constexpr Duration kLongestExactHold = std::chrono::microseconds(30);

/// What a sender has measured of a path, and the waits that follow from it.
class RoundTrip {
 public:
  /// `held` is the part of `elapsed` during which the peer kept the ack back.
  void sample(Duration elapsed, Duration held, Time now) {
    const Duration sample = held < std::min(elapsed, kLongestExactHold) ? elapsed - held : elapsed;
    const Duration previous = std::exchange(latest_, sample);
    const auto turn = static_cast<std::uint32_t>(now.count());
    const bool is_new_turn = std::exchange(turn_, turn) != turn;
    if (least_ == kNever) [[unlikely]] {
      least_ = smoothed_ = sample;
      variation_ = sample / 2;
      return;
    }
    // A stall between reading the clock and the link makes one turn's samples too short.
    least_ = is_new_turn ? std::min(least_, std::max(sample, previous)) : least_;
    variation_ += (std::chrono::abs(smoothed_ - sample) - variation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  /// The route may have changed.
  void forget_least() { least_ = kNever; }

  /// How long to wait for an ack before probing for the first time.
  [[nodiscard]] Duration probe_delay() const {
    return smoothed_ + std::max(4 * variation_, kLeastSlack);
  }

  /// How long after it was sent on `path` an overtaken frame counts as lost (RFC 8985), given the
  /// reordering seen here.
  [[nodiscard]] Duration loss_delay(const RoundTrip& path) const {
    const Duration step = path.least() / 4;
    return path.latest_ + std::min(step * (1U << reordering_level_), 2 * path.smoothed_);
  }

  /// A resent frame had only been reordered.
  void widen_reordering() {
    reordering_level_ = std::min<std::uint8_t>(reordering_level_ + 1, kHighestLevel);
    true_losses_ = 0;
  }

  /// A resent frame had been lost. Enough of these in a row narrow the allowance again.
  void confirm_loss() {
    if (reordering_level_ > 0 && ++true_losses_ == kLossesToNarrow) {
      true_losses_ = 0;
      --reordering_level_;
    }
  }

  [[nodiscard]] Duration least() const { return least_ != kNever ? least_ : kUnmeasured; }
  /// kNever until there is a sample.
  [[nodiscard]] Duration least_measured() const { return least_; }
  [[nodiscard]] Duration latest() const { return latest_; }
  /// The part of the latest sample that was spent in queues.
  [[nodiscard]] Duration queueing() const { return latest_ - least(); }
  [[nodiscard]] Duration smoothed() const { return smoothed_; }

 private:
  static constexpr Duration kUnmeasured = std::chrono::milliseconds(1);
  static constexpr Duration kLeastSlack = std::chrono::microseconds(20);
  static constexpr std::uint8_t kHighestLevel = 10;
  static constexpr std::uint8_t kLossesToNarrow = 32;

  Duration smoothed_ = kUnmeasured;
  Duration variation_{0};
  Duration latest_ = kUnmeasured;
  Duration least_ = kNever;
  std::uint32_t turn_ = 0;
  std::uint8_t reordering_level_ = 0;
  std::uint8_t true_losses_ = 0;
};

}  // namespace tern::transport
