#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "mempool/datagram.hpp"

namespace tern::transport {

/// Spreads frames out in time.
class Pacer {
 public:
  using Interval = std::chrono::duration<float, std::nano>;
  static constexpr std::uint32_t kShortFrame = 256;

  /// `burst` is how far ahead of their times frames may leave, so that they go in batches.
  void set(Interval frame_interval, std::uint32_t full_frame, Duration burst) {
    ns_per_byte_ = frame_interval.count() / static_cast<float>(full_frame);
    burst_ = burst;
  }

  [[nodiscard]] bool is_pacing() const { return ns_per_byte_ != 0; }

  /// An ack has made room for these, which need not wait. An application that polls seldom gets
  /// its acks all at once, and would otherwise have only a batch for each poll.
  void excuse(std::uint32_t frames, Time now) {
    excused_ = frames + (now - std::exchange(excused_at_, now) <= burst_ ? excused_ : 0);
  }

  /// Short frames need not wait, so that calls and grants pass a port that bulk data has filled.
  [[nodiscard]] bool allows(std::uint32_t frame_size, Time now) const {
    return next_ <= now + burst_ || excused_ != 0 || frame_size <= kShortFrame;
  }
  void note_sent(std::uint32_t frame_size, Time now) {
    if (frame_size <= kShortFrame) {
      return;
    }
    next_ = std::clamp(next_, now - burst_, now + burst_) +
            Duration(static_cast<Duration::rep>(ns_per_byte_ * static_cast<float>(frame_size)));
    excused_ -= excused_ != 0 ? 1 : 0;
  }
  /// When a batch is due.
  [[nodiscard]] Time next() const { return next_; }

 private:
  Time next_{};
  Duration burst_{};
  Time excused_at_{};
  std::uint32_t excused_ = 0;
  float ns_per_byte_ = 0;
};

}  // namespace tern::transport
