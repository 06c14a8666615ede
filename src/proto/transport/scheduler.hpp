#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "mempool/attachments.hpp"
#include "mempool/intrusive_list.hpp"
#include "mempool/transmit_batch.hpp"
#include "proto/transport/timer_heap.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

class Connection;

/// Knows which of an engine's connections have something to do, so that idle ones cost nothing.
///
/// One turn is: set_time(), run_timers(), release_deferred(), transmit(), hand the received frames
/// to their Transports, transmit().
class Scheduler {
 public:
  explicit Scheduler(mem::Attachments& attachments) : attachments_(attachments) {}

  /// Call at set-up for each rail, in order.
  void add_rail(TransmitBatch& batch) { batches_.at(rails_++) = &batch; }

  /// Call at set-up with the most timers there can be.
  void reserve(std::size_t timers) { timers_.reserve(timers); }

  /// Short messages that follow others wait for this many full frames, or for release_deferred().
  void set_least_burst(std::uint8_t frames) { least_burst_ = frames; }

  /// Sets the time for everything that follows.
  void set_time(Time now) { now_ = now; }

  /// Names the rail that the frames handed in from now on came by.
  void set_arrival_rail(std::uint8_t rail) { arrival_rail_ = rail; }
  [[nodiscard]] std::uint8_t arrival_rail() const { return arrival_rail_; }

  /// Says how long those frames may have waited for the poll.
  void set_absence(Duration absence) { absence_ = absence; }
  [[nodiscard]] Duration absence() const { return absence_; }
  [[nodiscard]] Time earliest_arrival() const { return now_ - absence_; }

  /// Reads the ack that was put off, if any, and runs timers that are due.
  void run_timers() {
    if (postponed_.connection != nullptr) {
      read_postponed_ack();
    }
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

  /// While this is set, a message that is packed goes into the batch at once.
  void expect_lone_message(bool lone) { lone_message_ = lone; }

  /// Gives connections one go each, in turn, while a batch has room. Those that had more than
  /// fitted last time come after the others, but get every second batch at least.
  void transmit();

  [[nodiscard]] bool has_ready() const { return !ready_.empty() || !busy_.empty(); }
  [[nodiscard]] bool has_deferred() const {
    return !deferred_.empty() || postponed_.connection != nullptr;
  }
  [[nodiscard]] Time next_deadline() const { return timers_.next_due(); }

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] TimerHeap& timers() { return timers_; }
  [[nodiscard]] TransmitBatch& batch(std::uint8_t rail) const { return *batches_[rail]; }
  [[nodiscard]] mem::Attachments& attachments() const { return attachments_; }

  /// How many more frames of data fit, on all rails together.
  [[nodiscard]] std::size_t room() const {
    std::size_t frames = 0;
    for (const TransmitBatch* batch : std::span(batches_).first(rails_)) {
      frames += batch->room();
    }
    return frames;
  }

 private:
  friend class Connection;

  // A later ack from the same peer says all that an earlier one did.
  void postpone_ack(Connection& connection, const wire::Header& header) {
    if (postponed_.connection != nullptr && postponed_.connection != &connection) {
      read_postponed_ack();
    }
    postponed_.connection = &connection;
    postponed_.header = header;
    postponed_.arrived = now_;
  }

  void read_postponed_ack();
  void run_due_timers();
  /// Returns whether there is room left.
  bool serve(mem::List<Connection>& queue, const Connection* last);
  void make_deferred_ready();

  Time now_{};
  Duration absence_{};
  bool lone_message_ = false;
  bool busy_go_first_ = false;
  std::uint8_t least_burst_ = 1;
  std::uint8_t rails_ = 0;
  std::uint8_t arrival_rail_ = 0;
  std::array<TransmitBatch*, kMaxRails> batches_{};
  mem::Attachments& attachments_;
  mem::List<Connection> ready_;
  mem::List<Connection> busy_;
  mem::List<Connection> deferred_;
  TimerHeap timers_;
  struct {
    Connection* connection = nullptr;
    wire::Header header;
    Time arrived{};
  } postponed_;
};

}  // namespace tern::transport
