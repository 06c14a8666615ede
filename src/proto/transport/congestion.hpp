#pragma once

#include <array>
#include <cstdint>

#include "mempool/datagram.hpp"
#include "proto/transport/pacer.hpp"
#include "proto/transport/rivalry.hpp"

namespace tern::transport {

/// A congestion window. It changes once a round trip, by the rules in docs/congestion.md.
///
/// A connection has one only while its window is growing or something points to a queue.
class Congestion {
 public:
  static constexpr std::uint16_t kFirstWindow = 32;

  /// What one ack says.
  struct Feedback {
    /// Its round trip, or kNever if it gave none; and the least of that path.
    Duration round_trip = kNever;
    Duration base{};
    /// How much of that may have been spent waiting for a poll, at either end.
    Duration unpolled{};
    std::uint32_t echo = 0;
    std::uint32_t frames_before = 0;
    std::uint32_t frames_freed = 0;
    bool marked = false;
  };

  /// `target` is the time that frames may spend in queues. `counter` is that of the next frame.
  Congestion(std::uint16_t window, Duration target, std::uint32_t counter)
      : window_(window), target_(target), round_end_(counter) {}

  /// Returns whether the round is over. If so, call end_round().
  bool handle_ack(const Feedback& feedback);
  void note_resend() { ++round_.resent; }

  enum class Verdict : std::uint8_t {
    /// The window is as large as it can be or needs to be, and nothing points to a queue.
    clear,
    watch,
    cut,
  };
  Verdict end_round(std::uint16_t ceiling, std::uint32_t counter, Time now);

  /// Whether the frames that one ack frees may be replaced at once.
  [[nodiscard]] bool allows_bursts() const { return !cut_for_loss_ && window_ >= kFirstWindow; }
  /// How far from their times frames may leave, so that they go in batches.
  [[nodiscard]] Duration batch_time() const;
  /// Whether it has been cut for delay or marks, which another path might not have.
  [[nodiscard]] bool has_met_queue() const { return met_queue_; }
  /// The most frames in flight. A window of less than this is kept by pacing.
  [[nodiscard]] std::uint16_t flight() const;
  /// How long to take over a full frame; 0 while a whole window at once would do no harm.
  [[nodiscard]] Pacer::Interval frame_interval(std::uint16_t largest_burst) const;

 private:
  static constexpr int kBasePerTarget = 16;

  struct Round {
    Time started_at{};
    Duration least_queueing = kNever;
    Duration last_queueing{};
    /// The least that cannot be put down to waiting for polls.
    Duration sure_queueing = kNever;
    std::uint32_t delivered = 0;
    std::uint32_t resent = 0;
    std::uint32_t acks = 0;
    std::uint32_t marked_acks = 0;
    bool filled_window = false;
    /// Some sample had a queue that waiting for polls does not explain.
    bool saw_queue = false;

    [[nodiscard]] float lost() const;
  };

  [[nodiscard]] Duration target() const { return target_ + (base_ / kBasePerTarget); }
  /// This much queueing counts as none.
  [[nodiscard]] Duration no_queue() const { return target() / 4; }
  [[nodiscard]] float share_to_reach(Duration queueing, Duration aim) const;
  [[nodiscard]] float share_after_loss() const;
  float share_after_marks();
  [[nodiscard]] float share_after_delay() const;
  [[nodiscard]] bool pauses() const;
  Rivalry::Stance judge_rivals(Time now);
  [[nodiscard]] float growth(Rivalry::Stance stance) const;
  void grow(Rivalry::Stance stance);

  float window_;
  /// A running average of the share of acks that echo a mark.
  float marks_ = 0.5F;
  Duration target_;
  Duration base_{};
  /// The least of each of the last rounds, newest first.
  std::array<Duration, 3> earlier_queueing_{};
  Duration earlier_sure_queueing_{};
  Round round_;
  std::uint32_t round_end_;
  Rivalry rivalry_;
  std::uint8_t cuts_for_loss_ = 0;
  std::uint8_t rounds_with_room_ = 0;
  std::uint8_t rounds_unused_ = 0;
  /// It has been cut since it was last at its ceiling.
  bool held_down_ = false;
  bool met_queue_ = false;
  /// The latest cut was for loss alone, so the queue may overflow short of the target.
  bool cut_for_loss_ = false;
  bool just_cut_ = false;
  /// No limit has been met yet, so the window grows fast.
  bool searching_ = true;
};

}  // namespace tern::transport
