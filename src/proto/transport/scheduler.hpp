#pragma once

#include <cstddef>

#include "mempool/datagram.hpp"
#include "mempool/intrusive_list.hpp"
#include "proto/transport/timer_heap.hpp"

namespace tern::transport {

class Connection;

/// Knows which of an engine's connections have something to do, so that idle ones cost nothing.
///
/// One turn is: advance(), transmit(), hand the received frames to their Transports, transmit().
class Scheduler {
 public:
  explicit Scheduler(TransmitBatch& batch) : batch_(batch) {}

  /// Call at set-up with the most connections there can be.
  void reserve(std::size_t connections) { timers_.reserve(connections); }

  /// Sets the time for everything that follows.
  void set_time(Time now) { now_ = now; }

  /// Runs the timers that are due.
  void run_timers() {
    if (timers_.next_due() <= now_) {
      run_due_timers();
    }
  }

  /// Stops waiting for company: the next transmit() also sends open frames and requested acks.
  void release_deferred() {
    if (!deferred_.empty()) {
      make_deferred_ready();
    }
  }

  /// Gives ready connections one go each, in turn, while the batch has room.
  void transmit();

  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }
  [[nodiscard]] bool has_deferred() const { return !deferred_.empty(); }
  [[nodiscard]] Time next_deadline() const { return timers_.next_due(); }

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] TransmitBatch& batch() const { return batch_; }

 private:
  friend class Connection;

  void run_due_timers();
  void make_deferred_ready();

  Time now_{};
  TransmitBatch& batch_;
  mem::List<Connection> ready_;
  mem::List<Connection> deferred_;
  TimerHeap timers_;
};

}  // namespace tern::transport
