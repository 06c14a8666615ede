#pragma once

#include <rdma/fi_eq.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "fabric/object.hpp"

namespace tern::fabric {

/// Blocking calls work, but there is nothing for the application itself to block on.
inline void require_no_wait_object(fi_wait_obj kind) {
  require(kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_YIELD, FI_ENOSYS);
}

/// Calls `done()` under the lock, which is held, until it says so or the time has passed. Between
/// calls other threads can have the lock, and after a while the CPU. A negative time is for ever.
template <class Done>
bool wait_until(Lock& lock, int milliseconds, Done done) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  for (const Clock::time_point start = Clock::now(); !done();) {
    const Clock::duration waited = Clock::now() - start;
    if (milliseconds >= 0 && waited >= milliseconds * 1ms) {
      return false;
    }
    lock.unlock();
    if (waited < 10ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 256, 500us));
    }
    lock.lock();
  }
  return true;
}

}  // namespace tern::fabric
