#include "proto/transport/rivalry.hpp"

#include <algorithm>
#include <utility>

namespace tern::transport {
namespace {

constexpr std::uint8_t kFutileCuts = 5;
constexpr float kEpochTime = 16;
constexpr std::uint8_t kEpochRounds = 3;
constexpr int kEpochs = 2048;
// An epoch with the queue under half the target counts for this many.
constexpr int kEpochsPerShortQueue = 32;
// A flow is starving if it goes on losing frames with under this many in one target's time. One
// that a rival has only knocked down for a while gets back up with no loss.
constexpr float kStarvingRate = 3;
constexpr int kLeanEpochs = 20;
constexpr std::uint8_t kEpochsToRise = 5;
constexpr float kRise = 1.05F;
constexpr float kLossThatEndsMeasuring = 0.5F;
// Of a measurement that comes to a half or two thirds of the bottleneck's rate.
constexpr float kLeastShare = 0.7F;
// The least shares of several flows do not all fit.
constexpr float kMostLoss = 0.3F;
constexpr float kLossGain = 1.0F / 32;

}  // namespace

bool Rivalry::note_cut() {
  if (++futile_cuts_ <= kFutileCuts) {
    return false;
  }
  *this = {};
  epochs_left_ = kEpochs;
  stance_ = Stance::claim;
  return true;
}

Rivalry::Stance Rivalry::end_epoch(const Stretch& epoch) {
  const float rate = epoch.delivered / epoch.time;
  const float loss = epoch.resent / std::max(epoch.delivered + epoch.resent, 1.0F);
  usual_loss_ += kLossGain * (loss - usual_loss_);
  lean_epochs_ =
      rate >= kStarvingRate ? std::max(lean_epochs_ - 1, 0) : lean_epochs_ + (loss > 0 ? 1 : 0);
  epochs_left_ -= 2 * epoch.queueing < epoch.time ? kEpochsPerShortQueue : 1;
  if (epochs_left_ <= 0) {
    return Stance::none;
  }
  if (phase_ == Phase::sharing && lean_epochs_ >= kLeanEpochs) {
    phase_ = Phase::measuring;
  }
  if (phase_ == Phase::measuring) {
    patience_ = rate >= kRise * capacity_ ? kEpochsToRise : patience_ - 1;
    capacity_ = std::max(capacity_, rate);
    if (patience_ != 0 && loss < kLossThatEndsMeasuring) {
      return Stance::push;
    }
    phase_ = Phase::guarding;
    return Stance::back_off;
  }
  if (phase_ == Phase::guarding && usual_loss_ > kMostLoss) {
    phase_ = Phase::resigned;
  }
  if (phase_ == Phase::guarding && rate < kLeastShare * capacity_ && loss < kMostLoss) {
    return Stance::push;
  }
  return phase_ == Phase::claiming ? Stance::claim : Stance::share;
}

Rivalry::Stance Rivalry::end_round(const Stretch& round) {
  if (stance_ == Stance::none) {
    return stance_;
  }
  epoch_ = {epoch_.time + round.time, epoch_.delivered + round.delivered,
            epoch_.resent + round.resent, epoch_.queueing + round.queueing};
  rounds_ = std::min<std::uint8_t>(rounds_ + 1, kEpochRounds);
  phase_ = phase_ == Phase::claiming && round.resent > 0 ? Phase::sharing : phase_;
  if (rounds_ == kEpochRounds && epoch_.time >= kEpochTime) {
    rounds_ = 0;
    stance_ = end_epoch(std::exchange(epoch_, {}));
  } else if (stance_ == Stance::push || stance_ == Stance::stand) {
    stance_ = Stance::stand;
  } else {
    stance_ = phase_ == Phase::claiming ? Stance::claim : Stance::share;
  }
  return stance_;
}

}  // namespace tern::transport
