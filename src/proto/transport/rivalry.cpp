#include "proto/transport/rivalry.hpp"

#include <algorithm>
#include <utility>

namespace tern::transport {
namespace {

constexpr std::uint8_t kFutileCuts = 6;
constexpr int kRounds = 4096;
// An empty queue counts for this many rounds.
constexpr int kRoundsPerEmptyQueue = 32;
constexpr std::uint8_t kPatience = 4;
constexpr float kRise = 1.05F;
// Of a measurement that stops at about four fifths of the bottleneck's rate.
constexpr float kLeastShare = 0.45F;
constexpr float kMostShare = 0.7F;
constexpr float kMostLoss = 0.18F;
constexpr float kRateGain = 1.0F / 8;
constexpr float kLossGain = 1.0F / 32;

}  // namespace

bool Rivalry::note_cut() {
  if (++futile_cuts_ <= kFutileCuts) {
    return false;
  }
  *this = {};
  rounds_left_ = kRounds;
  patience_ = kPatience;
  return true;
}

Rivalry::Stance Rivalry::measure(bool rate_rose) {
  patience_ = rate_rose ? kPatience : patience_ - 1;
  usual_rate_ = capacity_;
  return patience_ != 0 ? Stance::measure : Stance::back_off;
}

Rivalry::Stance Rivalry::end_round(float rate, float lost, bool queue_emptied) {
  if (rounds_left_ <= 0) {
    return Stance::none;
  }
  // Acks that were held up and come together make one round look quick.
  const float steady = std::min(rate, std::exchange(earlier_rate_, rate));
  if (patience_ != 0) {
    return measure(steady > kRise * std::exchange(capacity_, std::max(capacity_, steady)));
  }
  usual_rate_ += kRateGain * (rate - usual_rate_);
  usual_loss_ += kLossGain * (lost - usual_loss_);
  rounds_left_ =
      usual_loss_ > kMostLoss ? 0 : rounds_left_ - (queue_emptied ? kRoundsPerEmptyQueue : 1);
  if (usual_rate_ < kLeastShare * capacity_) {
    return Stance::push;
  }
  return usual_rate_ > kMostShare * capacity_ ? Stance::hold : Stance::share;
}

}  // namespace tern::transport
