#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "mempool/datagram.hpp"
#include "proto/transport/round_trip.hpp"

namespace tern::lcore {

/// How long a link's frames may have waited only because nobody polled it. That is not congestion.
class Absence {
 public:
  explicit Absence(Duration queue_target)
      : shortest_(std::clamp(queue_target / 2, transport::kLongestExactHold, kLongest / 2)) {}

  void note_empty_poll(Time now) {
    polled_at_ = now;
    length_ = {};
  }

  /// What gathered may take several polls to read. A link that never empties is a real queue.
  Duration note_burst(Time now) {
    const Duration gap = now - std::exchange(polled_at_, now);
    length_ = gap > shortest_ ? std::min(gap, kLongest) : length_ - gap;
    return length_ > shortest_ ? length_ : Duration{0};
  }

 private:
  // It has to fit in an ack's delay.
  static constexpr Duration kLongest = std::chrono::milliseconds(6);

  Time polled_at_{};
  Duration length_{};
  Duration shortest_;
};

}  // namespace tern::lcore
