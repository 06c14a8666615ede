#pragma once

#include <atomic>
#include <mutex>

namespace tern::lcore {

/// Mutual exclusion that costs its usual holder, the runner, no locked instruction.
///
/// The runner and a seizer each raise a flag and then read the other's. The seizer pays for both
/// fences with membarrier(2), which makes every running thread of the process execute one.
class Baton {
 public:
  /// Throws Error if the kernel lacks membarrier.
  Baton();

  /// The runner's hold. There is one runner at a time, unless it is shared.
  class Run {
   public:
    explicit Run(Baton& baton) : baton_(baton) {
      baton.running_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      // A seizer leaves `revoked_` set, so its writes reach the runner through the mutex.
      if (baton.revoked_.load(std::memory_order_relaxed)) [[unlikely]] {
        locked_ = baton.take_back();
      }
    }

    ~Run() {
      if (locked_) [[unlikely]] {
        baton_.mutex_.unlock();
      } else {
        // Pairs with the acquire in lock().
        baton_.running_.store(false, std::memory_order_release);
      }
    }

    [[nodiscard]] bool is_shared() const { return locked_; }

    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

   private:
    Baton& baton_;
    bool locked_ = false;
  };

  /// Any other thread's hold, through std::unique_lock. It waits for the runner to step out.
  void lock();
  void unlock() { mutex_.unlock(); }

  /// Whether a runner is blocked. A seizer with open-ended work should stop.
  [[nodiscard]] bool runner_is_waiting() const {
    return waiting_.load(std::memory_order_relaxed) != 0;
  }

  /// Allows several runners, which then take the mutex. Call it while holding the lock.
  void share(bool shared) { shared_ = shared; }

 private:
  /// Returns true if the runner now holds the mutex, false if it is running without.
  bool take_back();

  std::atomic<bool> running_{false};
  /// Set by the first seizer and cleared by the runner, both under the mutex.
  std::atomic<bool> revoked_{false};
  std::atomic<unsigned> waiting_{0};
  bool shared_ = false;
  std::mutex mutex_;
};

}  // namespace tern::lcore
