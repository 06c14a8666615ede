#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "mempool/datagram.hpp"

namespace tern::transport {

/// Spreads frames out in time.
class Pacer {
 public:
  using Interval = std::chrono::duration<float, std::nano>;

  /// `burst` is how far ahead of their times frames may leave, so that they go in batches.
  void set(Interval frame_interval, std::uint32_t full_frame, Duration burst) {
    ns_per_byte_ = frame_interval.count() / static_cast<float>(full_frame);
    burst_ = burst;
  }

  [[nodiscard]] bool is_pacing() const { return ns_per_byte_ != 0; }

  /// Short frames need not wait, so that calls and grants pass a port that bulk data has filled.
  [[nodiscard]] bool allows(std::uint32_t frame_size, Time now) const {
    return next_ <= now + burst_ || frame_size <= kShortFrame;
  }
  void note_sent(std::uint32_t frame_size, Time now) {
    if (frame_size > kShortFrame) {
      next_ = std::max(next_, now - burst_) +
              Duration(static_cast<Duration::rep>(ns_per_byte_ * static_cast<float>(frame_size)));
    }
  }
  /// When a batch is due.
  [[nodiscard]] Time next() const { return next_; }

 private:
  static constexpr std::uint32_t kShortFrame = 256;

  Time next_{};
  Duration burst_{};
  float ns_per_byte_ = 0;
};

}  // namespace tern::transport
