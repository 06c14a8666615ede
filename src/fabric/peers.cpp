#include "fabric/peers.hpp"

#include <utility>

namespace tern::fabric {
namespace {

constexpr std::size_t kMostRemembered = 65536;

}  // namespace

Peers::Peers(AddressVector& vector, Worker& worker) : vector_(vector), worker_(worker) {
  vector.watchers.push_back(this);
}

Peer Peers::connect(fi_addr_t number) {
  const Peer peer = worker_.connect(vector_->at(number));
  handles_.resize(std::max(handles_.size(), number + 1));
  Held& held = held_[peer];
  held.numbers += std::exchange(handles_[number], peer) != peer ? 1U : 0U;
  held.is_down = false;
  return peer;
}

Peer Peers::as_source(fi_addr_t number) {
  const Peer peer = at(number);
  return any_went_down_ && held_[peer].is_down ? connect(number) : peer;
}

fi_addr_t Peers::number_of(Peer peer) {
  auto found = addresses_.find(peer);
  if (found == addresses_.end()) {
    if (addresses_.size() == kMostRemembered) {
      addresses_.clear();
    }
    try {
      found = addresses_.emplace(peer, worker_.address_of(peer)).first;
    } catch (const Error&) {
      return FI_ADDR_NOTAVAIL;
    }
  }
  return vector_->number_of(found->second);
}

bool Peers::note(const PeerEvent& event) {
  const auto found = held_.find(event.peer);
  if (found == held_.end()) {
    return false;
  }
  found->second.is_down = event.kind == PeerEvent::Kind::down;
  any_went_down_ |= found->second.is_down;
  const bool is_wanted = found->second.numbers != 0;
  release_if_unwanted(event.peer);
  return is_wanted;
}

// The peer may still be sending to us, so its connection is left to end by itself.
void Peers::forget(fi_addr_t number) {
  if (number < handles_.size() && handles_[number] != kAnyPeer) {
    const Peer peer = std::exchange(handles_[number], kAnyPeer);
    --held_[peer].numbers;
    release_if_unwanted(peer);
  }
}

void Peers::release_if_unwanted(Peer peer) {
  if (const Held& held = held_[peer];
      held.numbers == 0 && held.is_down && worker_.close(peer) == Status::ok) {
    held_.erase(peer);
  }
}

}  // namespace tern::fabric
