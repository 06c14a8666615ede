#include "lcore/idler.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tern::lcore {
namespace {

constexpr Duration kSpinFor = std::chrono::microseconds(20);
constexpr Duration kYieldUntil = std::chrono::milliseconds(2);
constexpr Duration kLateYield = std::chrono::nanoseconds(1500);
constexpr Duration kLongestSleep = std::chrono::milliseconds(1);
constexpr int kIdleTimePerSleep = 16;

}  // namespace

Duration Idler::nap_after(Duration idle_for) {
  return std::min(idle_for / kIdleTimePerSleep, kLongestSleep);
}

bool Idler::look(bool worked) {
  const Time now = clock_.now();
  started_ = std::min(started_, now);
  idle_since_ = std::min(idle_since_, now);
  polls_to_look_ = 1;
  if (now - started_ >= timeout_) {
    return false;
  }
  const Duration idle_for = now - idle_since_;
  if (!crowded_ && idle_for < kSpinFor) {
    polls_to_look_ = kPollsPerLook;
  } else if (worked) {
    return true;
  } else if (idle_for < kYieldUntil) {
    std::this_thread::yield();
    crowded_ = clock_.now() - now > kLateYield;
  } else {
    std::this_thread::sleep_for(std::min(nap_after(idle_for), timeout_ - (now - started_)));
  }
  return true;
}

}  // namespace tern::lcore
