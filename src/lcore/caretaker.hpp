#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "lcore/station.hpp"

namespace tern::lcore {

/// The thread that turns inline engines whose applications have stopped polling, so that acks,
/// resends, keepalives and transfers go on. It sleeps unless such an engine has work.
class Caretaker {
 public:
  explicit Caretaker(Duration tick);
  ~Caretaker();
  Caretaker(const Caretaker&) = delete;
  Caretaker& operator=(const Caretaker&) = delete;

  /// The station must outlive the caretaker.
  void watch(Station& station);

  /// A worker is about to sleep on its descriptor. A call that is missed costs one tick.
  void hurry() {
    hurried_ = true;
    wake_.notify_one();
  }

 private:
  struct Charge {
    Station* station;
    std::uint64_t polls;
    /// When `polls` was last seen to change.
    Time active_at;
  };

  void run();
  bool tend(Charge& charge) const;

  Duration tick_;
  Clock clock_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stop_ = false;
  std::atomic<bool> hurried_{false};
  std::vector<Charge> charges_;
  std::thread thread_;
};

}  // namespace tern::lcore
