#include "proto/transport/mtu_search.hpp"

#include <algorithm>
#include <chrono>

namespace tern::transport {
namespace {

constexpr std::uint32_t kResendsToSuspect = 2;
constexpr std::uint32_t kResendsToGiveUp = 12;
// Random loss seldom takes this many probes in a row, and then only costs smaller frames a while.
constexpr std::uint8_t kMissesToFail = 8;
constexpr Duration kRaiseInterval = std::chrono::seconds(5);

}  // namespace

void MtuSearch::note_loss(const SendFrame& frame) {
  // A search on another path may never end, since that path may have failed.
  const bool may_start = trial_ == 0 || (path_ != frame.path && frame.resends > kMissesToFail);
  if (may_start && frame.resends >= kResendsToSuspect && frame.size() > wire::kSmallestMaxFrame) {
    path_ = frame.path;
    start(wire::kSmallestMaxFrame, size_, size_);
  }
}

bool MtuSearch::is_hopeless(const SendFrame& frame) {
  return frame.resends >= kResendsToGiveUp && frame.size() > wire::kSmallestMaxFrame;
}

void MtuSearch::start(std::uint16_t fits, std::uint16_t may_fit, std::uint16_t trial) {
  fits_ = fits;
  may_fit_ = may_fit;
  trial_ = trial;
  misses_ = 0;
  awaiting_ = false;
  active_ = true;
}

void MtuSearch::note_echo(std::uint8_t path, std::uint32_t echo, Time now) {
  if (trial_ == 0 && now >= raise_at_) {
    start(size_, ceiling_, size_ + 1);
  } else if (awaiting_ && path == path_ && !wire::before(echo, counter_)) {
    awaiting_ = false;
    // If the small probe was lost too, the cause was not the size.
    if (echo == counter_ || (echo == counter_ + 1 && ++misses_ == kMissesToFail)) {
      conclude_trial(echo == counter_, now);
    }
  }
}

void MtuSearch::conclude_trial(bool passed, Time now) {
  misses_ = 0;
  if (passed) {
    fits_ = trial_;
  } else {
    may_fit_ = trial_ - 1;
  }
  size_ = fits_;
  trial_ = static_cast<std::uint16_t>(fits_ < may_fit_ ? (fits_ + may_fit_ + 1) / 2 : 0);
  raise_at_ = now + kRaiseInterval;
  active_ = trial_ != 0 || size_ < ceiling_;
}

}  // namespace tern::transport
