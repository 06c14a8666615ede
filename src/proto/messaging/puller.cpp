#include "proto/messaging/puller.hpp"

#include <algorithm>
#include <utility>

#include "proto/messaging/packing.hpp"

namespace tern::messaging {
namespace {

// What a fragment holds at the usual MTU. Queues fill by the byte, so this serves for any.
constexpr std::uint64_t kUsualFragment = 1412;
constexpr std::uint64_t kTurn = 32 * kUsualFragment;
constexpr std::uint64_t kLeastBudget = 3 * kTurn;
constexpr std::uint64_t kUsualBudget = 8 * kTurn;
// The budget changes by this part of the bytes that arrive.
constexpr std::uint64_t kBytesPerChange = 8;
// A lone sender is asked for this many windows ahead, so that it never waits for a pull.
constexpr std::uint64_t kWindowsAhead = 6;

}  // namespace

Puller::Puller(const transport::Options& options, transport::Scheduler& scheduler,
               PeerStates& peers, Operations& operations, Counters& counters)
    : first_budget_(options.rails.size() * std::clamp(options.link.queue_frames * kUsualFragment,
                                                      kLeastBudget, kUsualBudget)),
      patience_(options.link.queue_target),
      waiting_(options.settings.max_peers),
      scheduler_(scheduler),
      peers_(peers),
      operations_(operations),
      counters_(counters) {
  budget_ = first_budget_;
  follow(options);
}

void Puller::follow(const transport::Options& options) {
  flight_bytes_ = std::max(first_budget_, options.rails.size() * options.settings.flight_frames *
                                              options.link.max_frame);
}

void Puller::start(PeerState& peer, Operation& receive) {
  receive.stage = Operation::Stage::pulling;
  receive.wanted = 0;
  peer.pulls.due.push_back(receive);
  senders_ += peer.pulls.transfers++ == 0 ? 1 : 0;
  offer_turn(peer);
}

void Puller::stop(PeerState& peer, Operation& receive) {
  Pulls& pulls = peer.pulls;
  OperationQueue::remove_if_linked(receive);
  const std::uint64_t charged_before = charged_;
  pulls.outstanding -= receive.wanted - receive.received;
  charge(peer);
  if (--pulls.transfers == 0) {
    pulls.flowing = false;
    --senders_;
  }
  if (senders_ <= 1) {
    budget_ = first_budget_;
  } else if (receive.received != receive.wanted && budget_ > first_budget_) {
    // The budget may have grown only to get round this transfer.
    budget_ -=
        std::min(charged_before - std::min(charged_before, charged_), budget_ - first_budget_);
  }
  resume(peer);
  serve_waiting();
}

// A peer that has been asked for much can still send only a window at a time.
void Puller::charge(PeerState& peer) {
  Pulls& pulls = peer.pulls;
  charged_ -= pulls.charged;
  pulls.charged = static_cast<std::uint32_t>(
      std::min({pulls.outstanding, budget_ / 2, std::uint64_t{UINT32_MAX}}));
  charged_ += pulls.charged;
  pulls.until_look = static_cast<std::int32_t>(std::min(pulls.outstanding, kTurn));
}

[[gnu::noinline]] void Puller::note_progress(PeerState& peer) {
  peer.pulls.flowing = true;
  const bool marked =
      std::exchange(marks_seen_, counters_.frames_marked) != counters_.frames_marked;
  const Duration queueing = peer.connection.round_trip().queueing();
  if (const Duration target = peer.connection.queue_target();
      senders_ > 1 && (marked || queueing > target)) {
    budget_ = std::max(budget_ - (kTurn / kBytesPerChange), kLeastBudget);
  } else if (senders_ > 1 && queueing < target / 2 &&
             budget_ < std::min(2 * charged_ + kTurn, 2 * flight_bytes_ * senders_)) {
    budget_ += kTurn / kBytesPerChange;
  }
  charge(peer);
  serve_waiting();
  resume(peer);
}

// How many more bytes the peer may be asked for, if the budget has them; 0 if too few to bother.
std::uint64_t Puller::allowance(const PeerState& peer) const {
  if (!peer.connection.has(wire::kFeaturePartialPulls)) {
    return UINT64_MAX;
  }
  // Until its data comes, a lone sender may be only the first of many.
  const std::uint64_t alone = (peer.pulls.flowing ? kWindowsAhead : 1) * flight_bytes_;
  const std::uint64_t limit =
      senders_ == 1 ? alone : std::max(kTurn, budget_ / (waiting_.size() == 0 ? 2 : senders_));
  const std::uint64_t room = limit - std::min(limit, peer.pulls.outstanding);
  return room >= std::max(kTurn, limit / 4) ? room : 0;
}

bool Puller::offer_turn(PeerState& peer) {
  if (peer.pulls.waiting || !peer.is_established() || allowance(peer) == 0) {
    return true;
  }
  if (senders_ == 1 || (waiting_.size() == 0 && spare() >= kTurn)) {
    return take_turn(peer);
  }
  peer.pulls.waiting = true;
  waiting_.push() = slot_of(peer.handle);
  ++counters_.pull_waits;
  scheduler_.timers().fire_by(*this, scheduler_.now() + patience_);
  return true;
}

bool Puller::take_turn(PeerState& peer) {
  const bool shares = senders_ > 1 && peer.connection.has(wire::kFeaturePartialPulls);
  const bool fitted = pull(peer, std::min(allowance(peer), shares ? spare() : UINT64_MAX));
  charge(peer);
  fitted ? peer.connection.schedule_answer(true) : peer.connection.request_fill();
  return fitted;
}

bool Puller::pull(PeerState& peer, std::uint64_t most) {
  transport::SendWindow& window = peer.connection.window();
  const std::uint64_t fragment = window.body_limit() - sizeof(wire::FragmentRecord);
  while (Operation* receive = peer.pulls.due.front()) {
    const std::uint64_t left = receive->bytes_expected() - receive->wanted;
    const std::uint64_t bytes = left <= most ? left : most / fragment * fragment;
    if (bytes == 0 && left != 0) {
      break;
    }
    const wire::PullRecord record{wire::header_for<wire::PullRecord>(
                                      wire::RecordType::pull, bytes < left ? wire::kMoreToPull : 0),
                                  receive->remote_ticket, operations_.issue_ticket(*receive),
                                  receive->wanted + bytes};
    if (!pack(window, record)) {
      return false;
    }
    most -= bytes;
    peer.pulls.outstanding += bytes;
    receive->wanted += bytes;
    if (bytes == left || receive->wanted % kStretchBytes < bytes) {
      OperationQueue::remove(*receive);
      if (bytes < left) {
        peer.pulls.due.push_back(*receive);
      }
    }
  }
  return true;
}

void Puller::serve_waiting() {
  while (waiting_.size() != 0 && (spare() >= kTurn || senders_ <= 1)) {
    PeerState& peer = peers_[waiting_.first(1).front()];
    waiting_.remove_first(1);
    peer.pulls.waiting = false;
    if (peer.is_established() && !peer.pulls.due.empty()) {
      take_turn(peer);
    }
  }
}

void Puller::handle_timer() {
  if (waiting_.size() == 0) {
    return;
  }
  if (!std::exchange(arrived_, false)) {
    budget_ = std::max(budget_, charged_) + kTurn;
    serve_waiting();
  }
  scheduler_.timers().fire_by(*this, scheduler_.now() + patience_);
}

}  // namespace tern::messaging
