#pragma once

#include <atomic>

namespace tern::lcore {

/// A worker's descriptor for epoll, which exists only once it has been asked for.
///
/// The worker arms it and then looks for reports; the engine adds reports and then rings. Both
/// exchange the same flag in between, so one of them always sees the other.
class Doorbell {
 public:
  Doorbell() = default;
  ~Doorbell();
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;

  /// Call with the engine paused. Throws Error.
  int open();
  [[nodiscard]] bool is_open() const { return descriptor_.load(std::memory_order_relaxed) >= 0; }

  /// Also makes the descriptor unreadable.
  void arm();
  void disarm() { armed_.store(false, std::memory_order_relaxed); }

  void ring_if_armed() {
    if (is_open() && armed_.exchange(false, std::memory_order_acq_rel)) {
      ring();
    }
  }
  /// From any thread.
  void ring();

 private:
  std::atomic<int> descriptor_{-1};
  std::atomic<bool> armed_{false};
};

}  // namespace tern::lcore
