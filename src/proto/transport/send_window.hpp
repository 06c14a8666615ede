#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

#include "mempool/bytes.hpp"
#include "mempool/datagram.hpp"
#include "mempool/object_pool.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// The body of a data frame, kept until it is acknowledged. Its own bytes follow it in its block.
///
/// Every transmission copies the body into a fresh mbuf. So no driver ever shares an mbuf with us,
/// and bulk data stays in the application's buffer instead of filling the cache with copies.
struct SendFrame {
  enum class State : std::uint8_t { unsent, in_flight, overtaken, lost };

  SendFrame* next = nullptr;
  /// Sent after the frame's own bytes.
  mem::Bytes borrowed{};
  Time sent_at{};
  std::uint32_t sequence = 0;
  /// Of the latest transmission.
  std::uint32_t counter = 0;
  std::uint16_t own_size = 0;
  State state = State::unsent;
  std::uint32_t resends = 0;

  std::byte* own() { return reinterpret_cast<std::byte*>(this + 1); }

  static constexpr std::size_t block_bytes(std::size_t max_frame) {
    const std::size_t bytes = sizeof(SendFrame) + max_frame - wire::kFrameOverhead;
    return (bytes + mem::kCacheLine - 1) / mem::kCacheLine * mem::kCacheLine;
  }
};

/// What one frame from the peer says that it has received.
struct Ack {
  std::uint32_t next = 0;
  std::uint32_t echo = 0;
  bool partial = false;
  /// Encoded wire::AckRanges.
  mem::Bytes ranges{};
};

/// The frames that the peer has not acknowledged, in sequence order: those in flight, then those
/// not yet sent, of which the last may still be open for more records.
class SendWindow {
 public:
  struct Limits {
    /// Bytes of records in a frame.
    std::uint16_t body = 0;
    /// Unacknowledged frames. This is where a congestion window belongs.
    std::uint16_t flight = 0;
    /// From the oldest unacknowledged frame to the newest: the peer's receive window.
    std::uint16_t span = 0;
  };

  /// Each window can always have this many frames, so that stalled peers cannot stop the others.
  static constexpr std::uint16_t kReservedFrames = 4;

  /// Beyond its reserve, a window takes blocks only while fewer than `shared_frames` are in use.
  /// The pool has that many, and the reserve for each window.
  SendWindow(mem::BlockPool& blocks, std::size_t shared_frames)
      : blocks_(&blocks), shared_frames_(shared_frames) {}

  /// Drops every frame. With the default limits, nothing can be added afterwards.
  void restart(std::uint32_t first, Limits limits);
  void clear() { restart(next_sequence_, {}); }

  /// The free end of the open frame, or of a new one if that has less than `size` bytes. Empty when
  /// the window is full. Write records to it, then commit() them.
  [[nodiscard]] std::span<std::byte> space(std::size_t size) {
    if (size > room_ && !open_frame()) [[unlikely]] {
      return {};
    }
    return {newest_->own() + newest_->own_size, room_};
  }

  void commit(std::size_t size) {
    newest_->own_size += static_cast<std::uint16_t>(size);
    room_ -= static_cast<std::uint16_t>(size);
  }

  /// Space for one record. Null when the window is full.
  [[nodiscard]] std::byte* append(std::size_t size) {
    std::byte* start = space(size).data();
    if (start != nullptr) [[likely]] {
      commit(size);
    }
    return start;
  }

  /// A frame of its own for a record whose `payload` stays put until the frame is acknowledged.
  /// Returns the space for the record's fixed part, or null when the window is full.
  [[nodiscard]] std::byte* append_borrowing(std::size_t fixed_size, mem::Bytes payload) {
    if (!open_frame()) {
      return nullptr;
    }
    newest_->own_size = static_cast<std::uint16_t>(fixed_size);
    newest_->borrowed = payload;
    seal();
    return newest_->own();
  }

  /// Gives the frames up to this one their own copies of what they borrowed.
  void copy_borrowed(std::uint32_t last_sequence);

  /// Ends packing into the open frame.
  void seal() { room_ = 0; }

  [[nodiscard]] std::size_t body_limit() const { return limits_.body; }
  [[nodiscard]] bool is_full() const {
    return count_ >= limits_.flight || next_sequence_ - acked_ >= limits_.span ||
           (count_ >= kReservedFrames && blocks_->in_use() >= shared_frames_);
  }
  /// The frame that the latest record went into.
  [[nodiscard]] std::uint32_t newest_sequence() const { return next_sequence_ - 1; }
  /// From the oldest unacknowledged frame to the newest.
  struct Unacked {
    std::uint32_t first;
    std::uint32_t count;
    [[nodiscard]] bool contains(std::uint32_t sequence) const { return sequence - first < count; }
  };
  [[nodiscard]] Unacked unacked() const { return {acked_, next_sequence_ - acked_}; }
  /// Whether this frame and all before it have been acknowledged.
  [[nodiscard]] bool is_acked(std::uint32_t sequence) const {
    return !unacked().contains(sequence);
  }

  [[nodiscard]] bool has_unsent() const { return unsent_ != nullptr; }
  [[nodiscard]] bool has_in_flight() const { return oldest_ != unsent_; }
  [[nodiscard]] bool has_overtaken() const { return overtaken_ != 0; }
  /// Whether a lost frame or a sealed one waits to be sent.
  [[nodiscard]] bool has_sendable() const {
    return lost_ != 0 || (unsent_ != nullptr && (unsent_ != newest_ || room_ == 0));
  }

  /// The frame to send next, lost ones first; has_sendable() must hold. Within one run of sends,
  /// `previous` is the frame that it returned before.
  [[nodiscard]] SendFrame& next_sendable(SendFrame* previous) const {
    return lost_ != 0 ? first_lost(previous != nullptr ? previous : oldest_) : *unsent_;
  }

  void mark_sent(SendFrame& frame, std::uint32_t counter, Time now) {
    if (frame.state == SendFrame::State::unsent) [[likely]] {
      unsent_ = frame.next;
    } else {
      ++frame.resends;
      --lost_;
    }
    frame.state = SendFrame::State::in_flight;
    frame.counter = counter;
    frame.sent_at = now;
  }

  struct AckEffect {
    /// False if it names frames that were never sent; nothing was changed.
    bool valid = true;
    bool freed_frames = false;
    /// When the echoed transmission left, if this ack is the first to cover it.
    Time echo_sent_at = kNever;
    /// Resent frames whose earlier copy turned out to have arrived, and the other resent ones.
    std::uint16_t needless_resends = 0;
    std::uint16_t needed_resends = 0;
  };

  /// Frees what the ack covers, and marks the frames that a later transmission has overtaken.
  AckEffect acknowledge(const Ack& ack);

  /// Declares lost the overtaken frames sent at least `delay` ago, or longer for a frame that keeps
  /// being lost. Returns when to look again.
  Time detect_losses(Time now, Duration delay);

  /// Whether the oldest frame has gone on being lost, while later ones arrived, for this long.
  [[nodiscard]] bool is_stuck(Duration timeout) const;

  /// After a timeout; has_in_flight() must hold.
  void declare_oldest_lost() { set_state(*oldest_, SendFrame::State::lost); }

 private:
  bool open_frame();
  static SendFrame& first_lost(SendFrame* from);
  [[nodiscard]] std::uint32_t sent_end() const {
    return unsent_ != nullptr ? unsent_->sequence : next_sequence_;
  }
  [[nodiscard]] bool has_valid_ranges(const Ack& ack) const;
  void acknowledge_beyond_gap(const Ack& ack, AckEffect& effect);
  void release(SendFrame* previous, const Ack& ack, AckEffect& effect);
  void set_state(SendFrame& frame, SendFrame::State state);

  SendFrame* newest_ = nullptr;
  std::uint16_t room_ = 0;
  std::uint16_t count_ = 0;
  std::uint16_t overtaken_ = 0;
  std::uint16_t lost_ = 0;
  SendFrame* oldest_ = nullptr;
  SendFrame* unsent_ = nullptr;
  std::uint32_t next_sequence_ = 0;
  std::uint32_t acked_ = 0;
  Limits limits_;
  mem::BlockPool* blocks_;
  std::size_t shared_frames_;
};

inline bool SendWindow::open_frame() {
  void* block = is_full() ? nullptr : blocks_->take();
  if (block == nullptr) {
    return false;
  }
  auto* frame = new (block) SendFrame{.sequence = next_sequence_++};
  SendFrame*& link = newest_ != nullptr ? newest_->next : oldest_;
  link = frame;
  newest_ = frame;
  if (unsent_ == nullptr) {
    unsent_ = frame;
  }
  room_ = limits_.body;
  ++count_;
  return true;
}

// Frees the frame after `previous`, or the oldest.
inline void SendWindow::release(SendFrame* previous, const Ack& ack, AckEffect& effect) {
  SendFrame*& link = previous != nullptr ? previous->next : oldest_;
  SendFrame& frame = *link;
  if (frame.counter == ack.echo) {
    effect.echo_sent_at = frame.sent_at;
  }
  if (frame.resends != 0) [[unlikely]] {
    ++(wire::before(ack.echo, frame.counter) ? effect.needless_resends : effect.needed_resends);
  }
  if (frame.state != SendFrame::State::in_flight) [[unlikely]] {
    set_state(frame, SendFrame::State::in_flight);
  }
  effect.freed_frames = true;
  link = frame.next;
  if (newest_ == &frame) {
    newest_ = previous;
  }
  --count_;
  blocks_->give(&frame);
}

inline SendWindow::AckEffect SendWindow::acknowledge(const Ack& ack) {
  AckEffect effect;
  effect.valid =
      !wire::before(sent_end(), ack.next) && (ack.ranges.empty() || has_valid_ranges(ack));
  if (!effect.valid) [[unlikely]] {
    return effect;
  }
  while (oldest_ != nullptr && wire::before(oldest_->sequence, ack.next)) {
    release(nullptr, ack, effect);
  }
  if (has_in_flight()) {
    acknowledge_beyond_gap(ack, effect);
  }
  acked_ = oldest_ != nullptr ? oldest_->sequence : next_sequence_;
  return effect;
}

}  // namespace tern::transport
