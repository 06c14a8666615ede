#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>

#include "mempool/attachments.hpp"
#include "mempool/bytes.hpp"
#include "mempool/datagram.hpp"
#include "mempool/object_pool.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// The body of a data frame, kept until it is acknowledged. Its own bytes follow it in its block.
///
/// Every transmission builds a fresh mbuf. So no driver shares a header with us, and bulk data
/// stays in the application's buffer instead of filling the cache with copies.
struct SendFrame {
  enum class State : std::uint8_t { unsent, in_flight, overtaken, lost };

  SendFrame* next = nullptr;
  /// Sent after the frame's own bytes.
  mem::Bytes borrowed{};
  /// Set while its first transmission may still be reading `borrowed`.
  rte_mbuf* attachment = nullptr;
  Time sent_at{};
  std::uint32_t sequence = 0;
  /// Of the latest transmission.
  std::uint32_t counter = 0;
  std::uint16_t own_size = 0;
  State state = State::unsent;
  /// With several paths: the latest one taken, and the bytes then in flight on it, with these.
  std::uint8_t path = 0;
  std::uint32_t queued_bytes = 0;
  std::uint32_t resends = 0;
  /// Nothing writes to `borrowed` meanwhile.
  bool is_steady = false;

  [[nodiscard]] std::uint32_t size() const {
    return static_cast<std::uint32_t>(wire::kFrameOverhead + own_size + borrowed.size());
  }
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

  static Ack in(const wire::Header& header, mem::Bytes ranges) {
    return {header.ack, header.echo, (header.flags & wire::kAckPartial) != 0, ranges};
  }
};

/// What an ack proves about the frames that it leaves out, when all take one path. Paths::Evidence
/// is the same for several.
struct EchoEvidence {
  std::uint32_t echo;

  void note_delivered(const SendFrame& /*frame*/) const {}
  /// Whether a transmission that left no earlier, by the same way, has arrived.
  [[nodiscard]] bool overtakes(const SendFrame& frame) const {
    return !wire::before(echo, frame.counter);
  }
  /// No transmission after this one is overtaken.
  [[nodiscard]] std::uint32_t latest() const { return echo; }
};

/// The frames that the peer has not acknowledged, in sequence order: those in flight, then those
/// not yet sent, of which the last may still be open for more records.
class SendWindow {
 public:
  struct Limits {
    /// Bytes of records in a frame.
    std::uint16_t body = 0;
    /// Unacknowledged frames: the congestion window.
    std::uint16_t flight = 0;
    /// From the oldest unacknowledged frame to the newest: the peer's receive window.
    std::uint16_t span = 0;
    /// The most that `flight` can be. Up to this, a frame of short records can follow bulk data
    /// into a full window.
    std::uint16_t ceiling = 0;
  };

  /// Each window can always have this many frames, so that stalled peers cannot stop the others.
  static constexpr std::uint16_t kReservedFrames = 4;

  /// Beyond its reserve, a window takes blocks only while fewer than `shared_frames` are in use.
  /// The pool has that many, and the reserve for each window.
  SendWindow(mem::BlockPool& blocks, std::size_t shared_frames, mem::Attachments& attachments)
      : shared_frames_(static_cast<std::uint32_t>(shared_frames)),
        blocks_(&blocks),
        attachments_(&attachments) {}

  /// Drops every frame. With the default limits, nothing can be added afterwards.
  void restart(std::uint32_t first, Limits limits);
  void clear() { restart(next_sequence_, {}); }

  /// The free end of the open frame, or of a new one if that has less than `size` bytes. Empty when
  /// the window is full. Write records to it, then commit() them.
  [[nodiscard]] std::span<std::byte> space(std::size_t size) {
    if (size > room_ && !open_frame(limits_.flight) && !open_spare_frame()) [[unlikely]] {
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

  /// What a record that borrows can have of the open frame. It must not follow short records past a
  /// full window, or make them wait for the pacer.
  [[nodiscard]] std::size_t room_to_borrow() const {
    return count_ <= limits_.flight && !paced_ ? room_ : 0;
  }
  void set_paced(bool paced) { paced_ = paced; }

  /// Ends a frame with a record whose `payload` stays put until the frame is acknowledged.
  /// Returns the space for the record's fixed part, or null when the window is full.
  [[nodiscard]] std::byte* append_borrowing(std::size_t fixed_size, mem::Bytes payload,
                                            bool is_steady) {
    if (fixed_size + payload.size() > room_to_borrow() && !open_frame(limits_.flight)) {
      return nullptr;
    }
    std::byte* start = newest_->own() + newest_->own_size;
    newest_->own_size += static_cast<std::uint16_t>(fixed_size);
    newest_->borrowed = payload;
    newest_->is_steady = is_steady;
    seal();
    return start;
  }

  /// Gives the frames up to this one their own copies of what they borrowed.
  void copy_borrowed(std::uint32_t last_sequence);

  template <class Visit>
  void for_each_sent(Visit visit) {
    for (SendFrame* frame = oldest_; frame != unsent_; frame = frame->next) {
      visit(*frame);
    }
  }

  /// Asks the links for every buffer that they may still be reading.
  void recall_attachments();
  void recall_attachment(SendFrame& frame) {
    if (frame.attachment != nullptr) {
      attachments_->recall(std::exchange(frame.attachment, nullptr));
    }
  }

  /// For new frames. Those that there are keep their size.
  void limit_body(std::uint16_t body) {
    limits_.body = body;
    seal();
  }
  void limit_flight(std::uint16_t flight, std::uint16_t ceiling) {
    limits_.flight = std::min(flight, ceiling);
    limits_.ceiling = ceiling;
  }

  /// Ends packing into the open frame.
  void seal() { room_ = 0; }

  [[nodiscard]] std::size_t body_limit() const { return limits_.body; }
  [[nodiscard]] std::uint16_t flight() const { return limits_.flight; }
  [[nodiscard]] std::uint16_t ceiling() const { return limits_.ceiling; }
  [[nodiscard]] std::uint32_t frames() const { return count_; }
  [[nodiscard]] bool is_full() const { return is_full(limits_.flight); }
  /// Whether the frames that all peers share are used up.
  [[nodiscard]] bool lacks_blocks() const {
    return count_ >= kReservedFrames && blocks_->in_use() >= shared_frames_;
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

  void prefetch_oldest() const { __builtin_prefetch(oldest_); }

  [[nodiscard]] bool has_unsent() const { return unsent_ != nullptr; }
  [[nodiscard]] std::uint32_t unsent_frames() const { return next_sequence_ - sent_end(); }
  [[nodiscard]] bool has_in_flight() const { return oldest_ != unsent_; }
  /// There must be a frame.
  [[nodiscard]] std::uint32_t oldest_size() const { return oldest_->size(); }
  [[nodiscard]] Time oldest_sent_at() const { return has_in_flight() ? oldest_->sent_at : kNever; }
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
      backing_off_ |= ++frame.resends > kPromptResends;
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
  template <class Evidence>
  AckEffect acknowledge(const Ack& ack, Evidence& evidence);

  /// Declares lost the overtaken frames sent at least `delay(frame)` ago, or longer for a frame
  /// that keeps being lost. Returns when to look again.
  template <class Delay>
  Time detect_losses(Time now, Delay delay);

  /// The path has failed.
  void declare_path_lost(std::uint8_t path);

  /// Whether the oldest frame has gone on being lost, while later ones arrived, for this long.
  [[nodiscard]] bool is_stuck(Duration timeout) const;

  /// After a timeout; has_in_flight() must hold.
  void declare_oldest_lost() { set_state(*oldest_, SendFrame::State::lost); }

 private:
  // Even at 30% loss, few frames need more resends than this.
  static constexpr std::uint32_t kPromptResends = 6;

  [[nodiscard]] bool is_full(std::uint16_t flight) const {
    return count_ >= flight || next_sequence_ - acked_ >= limits_.span || lacks_blocks();
  }
  bool open_frame(std::uint16_t flight);
  bool open_spare_frame();
  void end_backoff();
  static SendFrame& first_lost(SendFrame* from);
  [[nodiscard]] std::uint32_t sent_end() const {
    return unsent_ != nullptr ? unsent_->sequence : next_sequence_;
  }
  [[nodiscard]] bool has_valid_ranges(const Ack& ack) const;
  template <class Evidence>
  void release_ranges(const Ack& ack, AckEffect& effect, Evidence& evidence);
  template <class Evidence>
  void mark_overtaken(const Ack& ack, const Evidence& evidence);
  static Duration backed_off(Duration delay, std::uint32_t resends);
  void release_attachment(SendFrame& frame) {
    if (frame.attachment != nullptr) [[unlikely]] {
      attachments_->release(std::exchange(frame.attachment, nullptr));
    }
  }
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
  bool backing_off_ = false;
  bool paced_ = false;
  std::uint32_t shared_frames_;
  mem::BlockPool* blocks_;
  mem::Attachments* attachments_;
};

inline bool SendWindow::open_frame(std::uint16_t flight) {
  void* block = is_full(flight) ? nullptr : blocks_->take();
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
  release_attachment(frame);
  effect.freed_frames = true;
  link = frame.next;
  if (newest_ == &frame) {
    newest_ = previous;
  }
  --count_;
  blocks_->give(&frame);
}

template <class Evidence>
SendWindow::AckEffect SendWindow::acknowledge(const Ack& ack, Evidence& evidence) {
  AckEffect effect;
  effect.valid =
      !wire::before(sent_end(), ack.next) && (ack.ranges.empty() || has_valid_ranges(ack));
  if (!effect.valid) [[unlikely]] {
    return effect;
  }
  while (oldest_ != nullptr && wire::before(oldest_->sequence, ack.next)) {
    evidence.note_delivered(*oldest_);
    release(nullptr, ack, effect);
  }
  if (has_in_flight()) {
    release_ranges(ack, effect, evidence);
    mark_overtaken(ack, evidence);
    if (backing_off_ && effect.needed_resends + effect.needless_resends != 0) [[unlikely]] {
      end_backoff();
    }
  }
  acked_ = oldest_ != nullptr ? oldest_->sequence : next_sequence_;
  return effect;
}

// Walks only the holes and the newly acknowledged frames, since those in earlier ranges are gone.
template <class Evidence>
void SendWindow::release_ranges(const Ack& ack, AckEffect& effect, Evidence& evidence) {
  SendFrame* previous = nullptr;
  SendFrame* frame = oldest_;
  for (mem::Bytes ranges = ack.ranges; !ranges.empty() && frame != unsent_;) {
    const auto range = mem::load<wire::AckRange>(ranges.data());
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `unsent_` is in the list, or null.
    const std::uint32_t offset = frame->sequence - ack.next;
    if (offset >= range.end) {
      ranges = ranges.subspan(sizeof range);
    } else if (offset < range.first) {
      previous = std::exchange(frame, frame->next);
    } else {
      evidence.note_delivered(*frame);
      frame = frame->next;
      release(previous, ack, effect);
    }
  }
}

// First transmissions are in counter order, so the first one past the evidence ends the walk.
template <class Evidence>
void SendWindow::mark_overtaken(const Ack& ack, const Evidence& evidence) {
  const std::uint32_t listed_end =
      ack.ranges.empty()
          ? 1
          : mem::load<wire::AckRange>(ack.ranges.last(sizeof(wire::AckRange)).data()).end;
  for (SendFrame* frame = oldest_; frame != unsent_; frame = frame->next) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `unsent_` is in the list, or null.
    if (frame->sequence - ack.next >= listed_end &&
        (ack.partial || (frame->resends == 0 && wire::before(evidence.latest(), frame->counter)))) {
      return;
    }
    if (frame->state == SendFrame::State::in_flight && evidence.overtakes(*frame)) {
      set_state(*frame, SendFrame::State::overtaken);
      // A device reads frames in the order that it was given them.
      release_attachment(*frame);
    }
  }
}

template <class Delay>
Time SendWindow::detect_losses(Time now, Delay delay) {
  Time look_again = kNever;
  SendFrame* frame = oldest_;
  for (unsigned left = overtaken_; left != 0; frame = frame->next) {
    if (frame->state != SendFrame::State::overtaken) {
      continue;
    }
    --left;
    if (const Time due = frame->sent_at + backed_off(delay(*frame), frame->resends); due <= now) {
      set_state(*frame, SendFrame::State::lost);
    } else {
      look_again = std::min(look_again, due);
    }
  }
  return look_again;
}

}  // namespace tern::transport
