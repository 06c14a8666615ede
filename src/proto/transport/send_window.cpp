#include "proto/transport/send_window.hpp"

#include <algorithm>
#include <utility>

namespace tern::transport {

namespace {

using State = SendFrame::State;

// Even at 30% loss, few frames need more resends than this.
constexpr std::uint32_t kPromptResends = 6;
constexpr std::uint32_t kMostDoublings = 20;
constexpr Duration kLongestResendInterval = std::chrono::milliseconds(100);

Duration backed_off(Duration delay, std::uint32_t resends) {
  if (resends <= kPromptResends) {
    return delay;
  }
  const Duration doubled = std::max(delay, Duration(std::chrono::microseconds(1))) *
                           (1U << std::min(resends - kPromptResends, kMostDoublings));
  return std::max(delay, std::min(doubled, kLongestResendInterval));
}

}  // namespace

void SendWindow::restart(std::uint32_t first, Limits limits) {
  while (oldest_ != nullptr) {
    blocks_->give(std::exchange(oldest_, oldest_->next));
  }
  *this = SendWindow(*blocks_, shared_frames_);
  next_sequence_ = acked_ = first;
  limits_ = limits;
}

[[gnu::noinline]] void SendWindow::copy_borrowed(std::uint32_t last_sequence) {
  for (SendFrame* frame = oldest_;
       frame != nullptr && !wire::before(last_sequence, frame->sequence); frame = frame->next) {
    mem::copy(frame->own() + frame->own_size, frame->borrowed);
    frame->own_size += static_cast<std::uint16_t>(std::exchange(frame->borrowed, {}).size());
  }
}

SendFrame& SendWindow::first_lost(SendFrame* from) {
  while (from->state != State::lost) {
    from = from->next;
  }
  return *from;
}

void SendWindow::set_state(SendFrame& frame, State state) {
  const auto change = [&](State counted) {
    return static_cast<std::uint16_t>((state == counted ? 1 : 0) -
                                      (frame.state == counted ? 1 : 0));
  };
  overtaken_ += change(State::overtaken);
  lost_ += change(State::lost);
  frame.state = state;
}

bool SendWindow::has_valid_ranges(const Ack& ack) const {
  std::uint32_t end = 0;
  for (std::size_t at = 0; at < ack.ranges.size(); at += sizeof(wire::AckRange)) {
    const auto range = mem::load<wire::AckRange>(&ack.ranges[at]);
    if (range.first <= end || range.end <= range.first) {
      return false;
    }
    end = range.end;
  }
  return !wire::before(sent_end(), ack.next + end);
}

// Walks only the holes and the newly acknowledged frames: frames in earlier ranges are gone, and
// first transmissions are in counter order, so the first one past the echo ends the walk.
void SendWindow::acknowledge_beyond_gap(const Ack& ack, AckEffect& effect) {
  mem::Bytes ranges = ack.ranges;
  SendFrame* previous = nullptr;
  for (SendFrame* frame = oldest_; frame != unsent_;
       frame = previous != nullptr ? previous->next : oldest_) {
    const std::uint32_t offset = frame->sequence - ack.next;
    while (!ranges.empty() && mem::load<wire::AckRange>(ranges.data()).end <= offset) {
      ranges = ranges.subspan(sizeof(wire::AckRange));
    }
    if (!ranges.empty() && mem::load<wire::AckRange>(ranges.data()).first <= offset) {
      release(previous, ack, effect);
      continue;
    }
    const bool sent_after_echo = wire::before(ack.echo, frame->counter);
    if (ranges.empty() &&
        ((ack.partial && offset != 0) || (sent_after_echo && frame->resends == 0))) {
      return;
    }
    if (!sent_after_echo && frame->state == State::in_flight) {
      set_state(*frame, State::overtaken);
    }
    previous = frame;
  }
}

bool SendWindow::is_stuck(Duration timeout) const {
  return oldest_->state == State::overtaken &&
         oldest_->resends > kPromptResends + kMostDoublings + (timeout / kLongestResendInterval);
}

Time SendWindow::detect_losses(Time now, Duration delay) {
  Time look_again = kNever;
  SendFrame* frame = oldest_;
  for (unsigned left = overtaken_; left != 0; frame = frame->next) {
    if (frame->state != State::overtaken) {
      continue;
    }
    --left;
    if (const Time due = frame->sent_at + backed_off(delay, frame->resends); due <= now) {
      set_state(*frame, State::lost);
    } else {
      look_again = std::min(look_again, due);
    }
  }
  return look_again;
}

}  // namespace tern::transport
