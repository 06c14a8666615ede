#include "proto/transport/send_window.hpp"

#include <algorithm>
#include <utility>

namespace tern::transport {

namespace {

using State = SendFrame::State;

constexpr std::uint32_t kMostDoublings = 20;
constexpr Duration kLongestResendInterval = std::chrono::milliseconds(100);

}  // namespace

// A resend has got through, so the others were lost to a full queue, and not for what they are.
[[gnu::noinline]] void SendWindow::end_backoff() {
  backing_off_ = false;
  for_each_sent(
      [](SendFrame& frame) { frame.resends = std::min(frame.resends, kPromptResends / 2); });
}

[[gnu::noinline]] bool SendWindow::open_spare_frame() {
  return newest_ != nullptr && !newest_->borrowed.empty() && open_frame(limits_.ceiling);
}

Duration SendWindow::backed_off(Duration delay, std::uint32_t resends) {
  if (resends <= kPromptResends) {
    return delay;
  }
  const Duration doubled = std::max(delay, Duration(std::chrono::microseconds(1))) *
                           (1U << std::min(resends - kPromptResends, kMostDoublings));
  return std::max(delay, std::min(doubled, kLongestResendInterval));
}

void SendWindow::restart(std::uint32_t first, Limits limits) {
  recall_attachments();
  while (oldest_ != nullptr) {
    blocks_->give(std::exchange(oldest_, oldest_->next));
  }
  *this = SendWindow(*blocks_, shared_frames_, *attachments_);
  next_sequence_ = acked_ = first;
  limits_ = limits;
}

[[gnu::noinline]] void SendWindow::copy_borrowed(std::uint32_t last_sequence) {
  for (SendFrame* frame = oldest_;
       frame != nullptr && !wire::before(last_sequence, frame->sequence); frame = frame->next) {
    recall_attachment(*frame);
    mem::copy(frame->own() + frame->own_size, frame->borrowed);
    frame->own_size += static_cast<std::uint16_t>(std::exchange(frame->borrowed, {}).size());
  }
}

void SendWindow::recall_attachments() {
  for_each_sent([&](SendFrame& frame) { recall_attachment(frame); });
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

bool SendWindow::is_stuck(Duration timeout) const {
  return oldest_->state == State::overtaken &&
         oldest_->resends > kPromptResends + kMostDoublings + (timeout / kLongestResendInterval);
}

void SendWindow::declare_path_lost(std::uint8_t path) {
  for_each_sent([&](SendFrame& frame) {
    if (frame.path == path) {
      set_state(frame, State::lost);
    }
  });
}

}  // namespace tern::transport
