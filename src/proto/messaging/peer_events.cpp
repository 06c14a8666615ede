#include "proto/messaging/peer_events.hpp"

#include <array>
#include <utility>

namespace tern::messaging {
namespace {

using Kind = PeerEvent::Kind;

constexpr std::uint8_t bit(Kind kind) {
  return static_cast<std::uint8_t>(1U << static_cast<unsigned>(kind));
}

}  // namespace

void PeerEvents::set_wanted(bool wanted) {
  if (!std::exchange(wanted_, wanted)) {
    for (PeerState& peer : peers_) {
      if (peer.is_established()) {
        handle_established(peer);
      }
    }
  }
}

void PeerEvents::handle_instance(PeerState& peer, std::uint32_t instance) {
  if (const std::uint32_t known = std::exchange(peer.instance, instance);
      known != 0 && known != instance) {
    add(peer, Kind::restarted);
  }
}

void PeerEvents::add(PeerState& peer, Kind kind) {
  if (!wanted_) {
    return;
  }
  if (peer.events_due == 0) {
    table_.hold(waiting_.push() = slot_of(peer.handle));
  }
  if (kind == Kind::down) {
    peer.events_due &= static_cast<std::uint8_t>(~bit(Kind::connected));
  }
  peer.events_due |= bit(kind);
  give_notices();
}

void PeerEvents::note_seen(Peer peer) {
  --unseen_;
  table_.release(slot_of(peer));
  give_notices();
}

void PeerEvents::give_notices() {
  constexpr std::array kInOrder{Kind::down, Kind::restarted, Kind::connected};
  while (waiting_.size() != 0 && unseen_ + kInOrder.size() <= kMaxPeerEvents) {
    const transport::Slot slot = waiting_.first(1).front();
    waiting_.remove_first(1);
    PeerState& peer = peers_[slot];
    for (const Kind kind : kInOrder) {
      if ((peer.events_due & bit(kind)) != 0) {
        operations_.notices().push() = {
            .completion = {.tag = static_cast<Tag>(kind),
                           .peer = peer.handle,
                           .status = kind == Kind::down ? peer.ended_by : Status::ok},
            .addressee = {},
            .arrival = {}};
        table_.hold(slot);
        ++unseen_;
      }
    }
    peer.events_due = 0;
    table_.release(slot);
  }
}

}  // namespace tern::messaging
