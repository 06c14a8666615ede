#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "mempool/datagram.hpp"

namespace tern::transport {

/// Times the frames that ask for an answer: hellos, tail probes, keepalives and closes.
class Prober {
 public:
  /// Once probes are this far apart, the wait counts as a timeout.
  static constexpr Duration kTimeout = std::chrono::milliseconds(10);

  /// Waits `base` from now, doubled for each probe unanswered, up to `cap` if that is longer.
  void wait(Time now, Duration base, Duration cap) { due_ = now + interval(base, cap); }
  void stop() { due_ = kNever; }

  [[nodiscard]] Duration interval(Duration base, Duration cap) const {
    return unanswered_ == 0 ? base
                            : std::min(base * (1U << std::min(unanswered_, kMostDoublings)),
                                       std::max(base, cap));
  }

  /// Asks for a probe at the next transmit.
  void request() { wanted_ = true; }
  [[nodiscard]] bool wanted() const { return wanted_; }

  void mark_sent(std::uint32_t counter, Time now) {
    wanted_ = false;
    counter_ = counter;
    sent_at_ = now;
    if (unanswered_ < UINT8_MAX) {
      ++unanswered_;
    }
  }

  /// When the latest probe left, if `echo` is the first to name it; else kNever.
  Time take_answer(std::uint32_t echo) {
    if (unanswered_ == 0 || echo != counter_) {
      return kNever;
    }
    reset_backoff();
    return sent_at_;
  }

  void reset_backoff() { unanswered_ = 0; }

  [[nodiscard]] Time due() const { return due_; }
  [[nodiscard]] unsigned unanswered() const { return unanswered_; }

 private:
  static constexpr std::uint8_t kMostDoublings = 16;

  Time due_ = kNever;
  Time sent_at_{};
  std::uint32_t counter_ = 0;
  std::uint8_t unanswered_ = 0;
  bool wanted_ = false;
};

}  // namespace tern::transport
