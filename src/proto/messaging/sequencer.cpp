#include "proto/messaging/sequencer.hpp"

#include <utility>

namespace tern::messaging {

// Records come in rising runs, a frame at a time, so the search starts at the one added last.
[[gnu::noinline]] bool Sequencer::keep(PeerState& peer, const wire::Record& record) {
  Inbound& in = peer.in;
  const std::uint32_t order = record.header.word;
  if (wire::before(order, in.next_order)) {
    return false;
  }
  const auto precedes = [order](const StoredRecord* stored) {
    return stored != nullptr && wire::before(stored->header().word, order);
  };
  StoredRecord* previous = nullptr;
  if (precedes(in.early.back())) {
    previous = in.early.back();
  } else if (precedes(in.latest_early)) {
    previous = in.latest_early;
  }
  StoredRecord* next = previous != nullptr ? in.early.after(*previous) : in.early.front();
  while (precedes(next)) {
    previous = std::exchange(next, in.early.after(*next));
  }
  if (next != nullptr && next->header().word == order) {
    return false;
  }
  in.latest_early = &stash_.store(peer, record);
  if (previous != nullptr) {
    mem::List<StoredRecord>::insert_after(*previous, *in.latest_early);
  } else {
    in.early.push_front(*in.latest_early);
  }
  return true;
}

void Sequencer::handle_ended(PeerState& peer) {
  while (StoredRecord* stored = peer.in.early.pop_front()) {
    stash_.drop(stored);
  }
  peer.in.latest_early = nullptr;
}

}  // namespace tern::messaging
