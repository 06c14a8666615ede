#pragma once

#include <algorithm>
#include <cstdint>

#include "mempool/datagram.hpp"

namespace tern::transport {

/// Decides when a silent peer is asked for a sign of life, and when it is dead.
///
/// Death takes a number of unanswered probes, spread over the timeout, rather than a length of
/// silence. A process that was itself stopped for a while has then missed only one.
class Liveness {
 public:
  enum class Verdict : std::uint8_t { alive, probe, dead };

  void heard(Time now) {
    last_heard_ = now;
    unanswered_ = 0;
  }

  /// One end asks a step later than the other, so that an idle pair needs only one exchange.
  void let_peer_ask_first(bool first) { quiet_steps_ = kQuietSteps + (first ? 1 : 0); }

  [[nodiscard]] Time last_heard() const { return last_heard_; }

  [[nodiscard]] Time deadline(Duration timeout) const {
    return unanswered_ == 0 ? last_heard_ + (timeout / kSteps * quiet_steps_) : next_probe_;
  }

  Verdict check(Time now, Duration timeout) {
    const Time due = deadline(timeout);
    if (now < due) {
      return Verdict::alive;
    }
    if (unanswered_ == kSteps - quiet_steps_) {
      return Verdict::dead;
    }
    ++unanswered_;
    const Duration step = timeout / kSteps;
    next_probe_ = std::max(due + step, now + (step / 2));
    return Verdict::probe;
  }

 private:
  static constexpr int kSteps = 32;
  static constexpr int kQuietSteps = 8;

  Time last_heard_{};
  Time next_probe_{};
  std::uint8_t unanswered_ = 0;
  std::uint8_t quiet_steps_ = kQuietSteps;
};

}  // namespace tern::transport
