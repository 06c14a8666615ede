#include "proto/transport/rivalry.hpp"

#include <algorithm>
#include <utility>

namespace tern::transport {
namespace {

constexpr float kKeptQueue = 1.25F;
// A flow that moves fewer frames than this in a target's time needs less of a queue to be sure.
constexpr float kLowRate = 3;
constexpr float kQueueForLowRate = 0.2F;
constexpr float kQueueMemory = 512;
constexpr float kMostQueueGain = 1.0F / 8;
constexpr float kLongestCounted = 2;
constexpr float kTrialStint = 768;
constexpr float kStint = 16384;
// Longer than one flow takes to draw the others into their stints.
constexpr float kRest = 512;
constexpr float kEpochTime = 16;
constexpr std::uint8_t kEpochRounds = 3;
// A flow is starving if it loses much while it moves few frames in one target's time.
constexpr float kStarvingRate = 4.5F;
constexpr float kStarvingLossPerRate = 0.004F;
constexpr std::uint8_t kEpochsToRise = 10;
constexpr float kRise = 1.05F;
constexpr float kLossThatEndsMeasuring = 0.5F;
// Of a measurement that comes to about two thirds of the bottleneck's rate.
constexpr float kLeastShare = 0.7F;
// The least shares of several flows do not all fit.
constexpr float kMostLoss = 0.3F;
constexpr float kEpochGain = 1.0F / 32;

}  // namespace

Rivalry::Stance Rivalry::watch(const Stretch& round, float queueing) {
  queueing += round.delivered < kLowRate * round.time ? kQueueForLowRate : 0;
  usual_queueing_ += std::min(round.time / kQueueMemory, kMostQueueGain) *
                     (std::clamp(queueing, 0.0F, kLongestCounted) - usual_queueing_);
  if (usual_queueing_ < kKeptQueue) {
    return Stance::none;
  }
  if (time_left_ <= -kMemory) {
    *this = {};
  } else if (plan_ == Plan::trial) {
    plan_ = Plan::share;
  }
  time_left_ = kRest + (plan_ == Plan::trial ? kTrialStint : kStint);
  usual_queueing_ = kOwnQueue;
  usual_rate_ = kStarvingRate;
  return Stance::claim;
}

Rivalry::Stance Rivalry::end_epoch(const Stretch& epoch) {
  const float rate = epoch.delivered / epoch.time;
  const float loss = epoch.resent / std::max(epoch.delivered + epoch.resent, 1.0F);
  const bool has_risen = rate >= kRise * capacity_;
  capacity_ = std::max(capacity_, rate);
  usual_loss_ += kEpochGain * (loss - usual_loss_);
  usual_rate_ += kEpochGain * (rate - usual_rate_);
  if (plan_ == Plan::share && usual_rate_ < kStarvingRate &&
      usual_loss_ > kStarvingLossPerRate * usual_rate_) {
    plan_ = Plan::measure;
    patience_ = kEpochsToRise;
  }
  if (plan_ == Plan::measure) {
    patience_ = has_risen ? kEpochsToRise : patience_ - 1;
    if (patience_ != 0 && loss < kLossThatEndsMeasuring) {
      return Stance::push;
    }
    plan_ = Plan::guard;
    return Stance::back_off;
  }
  if (plan_ == Plan::guard && usual_loss_ > kMostLoss) {
    plan_ = Plan::resign;
  }
  const bool is_short = plan_ == Plan::guard && rate < kLeastShare * capacity_;
  return is_short && loss < kMostLoss ? Stance::push : Stance::share;
}

Rivalry::Stance Rivalry::end_round(const Stretch& round, std::optional<float> queueing) {
  time_left_ = std::max(time_left_ - round.time, -kMemory);
  if (time_left_ <= kRest) {
    return stance_ = time_left_ <= 0 && queueing ? watch(round, *queueing) : Stance::none;
  }
  if (stance_ == Stance::claim && round.resent == 0) {
    return stance_;
  }
  epoch_ = {epoch_.time + round.time, epoch_.delivered + round.delivered,
            epoch_.resent + round.resent};
  rounds_ = std::min<std::uint8_t>(rounds_ + 1, kEpochRounds);
  if (rounds_ == kEpochRounds && epoch_.time >= kEpochTime) {
    rounds_ = 0;
    return stance_ = end_epoch(std::exchange(epoch_, {}));
  }
  const bool ignores_loss = stance_ == Stance::push || stance_ == Stance::stand;
  return stance_ = ignores_loss ? Stance::stand : Stance::share;
}

}  // namespace tern::transport
