#include "proto/transport/congestion.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "proto/wire/frame.hpp"

namespace tern::transport {
namespace {

using Stance = Rivalry::Stance;

constexpr float kLeastWindow = 1.0F / 32;
constexpr float kDeepestCut = 0.5F;
constexpr float kCutForLoss = 0.7F;
constexpr float kMarkGain = 1.0F / 8;
constexpr float kFastGrowth = 0.25F;
// Below this many frames a search doubles the window each round.
constexpr float kDoubleUpTo = 256;
// Times the root of the window, this keeps loss near 1% or less in a queue of 8 frames a flow.
constexpr float kSlowGrowth = 0.06F;
constexpr int kBatchesPerTarget = 8;
constexpr float kMostHaste = 2;
constexpr float kRivalGrowth = 1.5F;
// A rival's bursts bunch the acks, and a strict pace would then leave the window half used.
constexpr float kRivalPacingGain = 2;
// Up to this window the target is doubled. Above it, the excess falls off.
constexpr float kLenientWindow = 1.5F;
constexpr float kMostPacingGain = 0.1F;
constexpr std::uint32_t kHeavyLoss = 16;
// Pacing, too, can leave a window unfilled for a while.
constexpr std::uint8_t kRoundsUnused = 8;
constexpr std::uint8_t kFirstPause = 4;
constexpr std::uint8_t kLastPause = 64;
constexpr float kWindowWorthAPause = 8;
constexpr std::uint8_t kRoundsToGrowFast = 3;
constexpr std::uint8_t kRoundsToSearchAgain = 16;

float ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<float>(part) / static_cast<float>(std::max<std::int64_t>(whole, 1));
}

float ratio(Duration part, Duration whole) {
  return ratio(part.count(), whole.count());
}

}  // namespace

float Congestion::Round::lost() const {
  return ratio(resent, delivered + resent);
}

bool Congestion::handle_ack(const Feedback& feedback) {
  round_.delivered += feedback.frames_freed;
  round_.filled_window |= 2 * static_cast<float>(feedback.frames_before) >= window_;
  round_.acks += feedback.frames_freed != 0 || feedback.marked ? 1 : 0;
  round_.marked_acks += feedback.marked ? 1 : 0;
  if (feedback.round_trip == kNever) {
    return false;
  }
  base_ = feedback.base;
  round_.last_queueing = std::max(feedback.round_trip - feedback.base, Duration{0});
  round_.least_queueing = std::min(round_.least_queueing, round_.last_queueing);
  round_.sure_queueing = std::min(round_.sure_queueing, round_.last_queueing - feedback.unpolled);
  round_.saw_queue |= round_.last_queueing - feedback.unpolled > no_queue();
  return !wire::before(feedback.echo, round_end_);
}

// What every flow must keep of its window for the queue to shrink to `aim`.
float Congestion::share_to_reach(Duration queueing, Duration aim) const {
  return ratio(base_ + aim, base_ + queueing);
}

// Loss with no queue is random, unless there is so much that the queue must be too short to see.
float Congestion::share_after_loss() const {
  if (round_.resent == 0 || just_cut_) {
    return 1;
  }
  const float arrived = round_.resent >= kHeavyLoss ? 1 - round_.lost() : 1;
  if (round_.least_queueing <= no_queue() || !round_.saw_queue) {
    return arrived < kDeepestCut ? kCutForLoss : 1;
  }
  return std::min(std::max(kCutForLoss, share_to_reach(round_.least_queueing, no_queue())),
                  std::max(arrived, kDeepestCut * kDeepestCut));
}

float Congestion::share_after_marks() {
  marks_ += kMarkGain * (ratio(round_.marked_acks, round_.acks) - marks_);
  if (round_.marked_acks == 0 || just_cut_) {
    return 1;
  }
  // On a long path, a small cut already empties the queue.
  return std::clamp(share_to_reach(round_.last_queueing, {}), 1 - (marks_ / 2), 1 - (marks_ / 32));
}

// A stall delays every frame in flight, but not the one that ends the next round. So only a queue
// that has stood through two rounds counts.
float Congestion::share_after_delay() const {
  const Duration standing = std::min(round_.sure_queueing, earlier_sure_queueing_);
  // Few frames give few samples, and so a higher least. Allowing a small window more also lets it
  // grow while larger ones are cut.
  if (just_cut_ || ratio(standing, target()) <= 1 + std::min(kLenientWindow / window_, 1.0F)) {
    return 1;
  }
  return std::max(kDeepestCut, share_to_reach(standing, target() / 2));
}

float Congestion::growth(Stance stance) const {
  if (stance == Stance::push || stance == Stance::claim) {
    return std::max(kFastGrowth * window_, 1.0F);
  }
  if (searching_ && (held_down_ ? round_.last_queueing : round_.sure_queueing) < target() / 2) {
    return std::max(kFastGrowth * window_, std::min(window_, kDoubleUpTo));
  }
  const float slow = kSlowGrowth * std::sqrt(window_) /
                     (cut_for_loss_ && round_.least_queueing < target() ? 3.0F : 1.0F);
  if (rounds_with_room_ >= kRoundsToGrowFast) {
    // If the path turns out to be full, this adds half the target to its queue.
    return std::max(slow, window_ * std::min(kFastGrowth, ratio(target() / 2, base_)));
  }
  if (stance == Stance::share) {
    // TCP's CUBIC grows by the clock, and so by more in a longer round.
    return slow * std::clamp(ratio(round_.least_queueing, 2 * target()), 1.0F, kMostHaste) *
           kRivalGrowth;
  }
  return stance == Stance::stand ? 0 : slow;
}

void Congestion::grow(Stance stance) {
  const bool may_grow = round_.filled_window && round_.marked_acks == 0 && !just_cut_;
  rounds_with_room_ = may_grow && round_.last_queueing <= no_queue() ? rounds_with_room_ + 1 : 0;
  searching_ |= rounds_with_room_ == kRoundsToSearchAgain;
  window_ += may_grow ? growth(stance) : 0;
}

Stance Congestion::judge_rivals(Time now) {
  // A flow with next to no window sleeps between its frames.
  const bool tells_of_queue = held_down_ && round_.filled_window &&
                              (round_.sure_queueing == round_.least_queueing || window_ < 1);
  return rivalry_.end_round(
      {ratio(now - round_.started_at, target()), static_cast<float>(round_.delivered),
       static_cast<float>(round_.resent)},
      tells_of_queue ? std::optional(ratio(round_.sure_queueing, target())) : std::nullopt);
}

Congestion::Verdict Congestion::end_round(std::uint16_t ceiling, std::uint32_t counter, Time now) {
  const Stance stance = judge_rivals(now);
  const float for_queue =
      std::min(share_after_marks(), stance == Stance::none ? share_after_delay() : 1);
  const bool heeds_loss = stance != Stance::push && stance != Stance::stand;
  const float share = std::min({for_queue, heeds_loss ? share_after_loss() : 1,
                                stance == Stance::back_off ? kDeepestCut : 1});
  if (share < 1) {
    window_ = std::max(window_ * share, kLeastWindow);
    held_down_ = true;
    met_queue_ |= for_queue < 1;
    cut_for_loss_ = for_queue == 1;
    if (cut_for_loss_ && cuts_for_loss_ <= kLastPause) {
      ++cuts_for_loss_;
    }
    searching_ = false;
    rounds_with_room_ = 0;
  } else {
    grow(stance);
  }
  just_cut_ = share < 1;
  window_ = std::min<float>(window_, ceiling);
  held_down_ &= window_ < static_cast<float>(ceiling);
  earlier_queueing_ = {round_.least_queueing, earlier_queueing_[0], earlier_queueing_[1]};
  earlier_sure_queueing_ = round_.sure_queueing;
  round_end_ = counter;
  const Round round = std::exchange(round_, {.started_at = now});
  if (just_cut_) {
    return Verdict::cut;
  }
  const bool is_calm = round.sure_queueing <= target() && round.resent + round.marked_acks == 0;
  rounds_unused_ = is_calm && !round.filled_window ? rounds_unused_ + 1 : 0;
  const bool is_enough =
      window_ >= static_cast<float>(ceiling) || rounds_unused_ >= (held_down_ ? kRoundsUnused : 1);
  return is_calm && is_enough ? Verdict::clear : Verdict::watch;
}

// A flow that started behind a full queue takes that for the path's own delay, and so keeps it
// full. A pause lets its own frames drain, and shows it a shorter round trip.
bool Congestion::pauses() const {
  return just_cut_ && cut_for_loss_ && cuts_for_loss_ >= kFirstPause &&
         std::has_single_bit(cuts_for_loss_) && window_ >= kWindowWorthAPause &&
         base_ > target() / 2 && !rivalry_.is_on();
}

std::uint16_t Congestion::flight() const {
  return pauses() ? 1 : static_cast<std::uint16_t>(std::ceil(window_));
}

Duration Congestion::batch_time() const {
  return target_ / kBatchesPerTarget;
}

Pacer::Interval Congestion::frame_interval(std::uint16_t largest_burst) const {
  if (!held_down_ && window_ <= static_cast<float>(largest_burst)) {
    return {};
  }
  // A little quicker than the window turns over, but not so much as to make a queue.
  const float gain = (rivalry_.is_on() ? kRivalPacingGain : 1) +
                     std::min(kMostPacingGain, ratio(no_queue() / 2, base_));
  // The median is not moved by one stall.
  const auto [low, high] = std::minmax(earlier_queueing_[0], earlier_queueing_[1]);
  return (base_ + std::clamp(earlier_queueing_[2], low, high)) / (gain * window_);
}

}  // namespace tern::transport
