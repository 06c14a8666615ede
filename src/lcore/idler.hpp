#pragma once

#include <chrono>
#include <cstdint>

#include "lcore/clock.hpp"
#include "mempool/datagram.hpp"

namespace tern::lcore {

/// What a polling loop does when its polls find nothing: spin, then yield, then sleep.
///
/// A yield that returns late shows that another thread wants this CPU; spinning then stops until
/// yields return at once again. Sleeps are a fraction of the time idle so far, so they add at most
/// that fraction to a wait.
class Idler {
 public:
  /// Starts a wait that after_poll() ends after `timeout`. Without this, it never does.
  void start_wait(Duration timeout) {
    timeout_ = timeout;
    started_ = idle_since_ = kNever;
    // A short wait then never reads the clock.
    polls_to_look_ = crowded_ || timeout < kShortWait ? 1 : kPollsPerLook;
  }

  /// Returns false once the wait has timed out.
  bool after_poll(bool worked) {
    if (worked) {
      idle_since_ = kNever;
    }
    // Reading the clock each time would slow the poll that finds the next frame.
    return --polls_to_look_ != 0 || look(worked);
  }

  static Duration nap_after(Duration idle_for);

 private:
  static constexpr std::uint32_t kPollsPerLook = 8;
  static constexpr Duration kShortWait = std::chrono::microseconds(100);

  bool look(bool worked);

  Clock clock_;
  Duration timeout_ = Duration::max();
  Time started_ = kNever;
  Time idle_since_ = kNever;
  std::uint32_t polls_to_look_ = 1;
  bool crowded_ = false;
};

}  // namespace tern::lcore
