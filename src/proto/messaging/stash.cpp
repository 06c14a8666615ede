#include "proto/messaging/stash.hpp"

#include <utility>

#include "proto/messaging/packing.hpp"

namespace tern::messaging {

Stash::Stash(const Settings& settings, PeerStates& peers, transport::PeerTable& table)
    : peers_(peers),
      table_(table),
      credit_(static_cast<std::uint32_t>(cells_in(settings))),
      store_(cells_in(settings)) {}

void Stash::handle_established(PeerState& peer) {
  credit_.open(peer);
  share_credit();
}

void Stash::handle_ended(PeerState& peer) {
  credit_.close(peer);
  share_credit();
}

bool Stash::handle_record(PeerState& peer, const wire::Record& record) {
  if (record.header.type == wire::RecordType::credit_return) {
    return credit_.take_back(peer, record.header.word);
  }
  credit_.request(peer);
  return true;
}

[[gnu::noinline]] StoredRecord& Stash::store(PeerState& peer, const wire::Record& record) {
  StoredRecord& stored = store_.store(record);
  stored.slot = slot_of(peer.handle);
  stored.incarnation = peer.incarnation;
  table_.hold(stored.slot);
  credit_.note_stored(peer, wire::credit_cost(record.header.size));
  return stored;
}

void Stash::free(StoredRecord& stored) {
  table_.release(stored.slot);
  credit_.note_freed(peer_of(stored), wire::credit_cost(stored.header().size));
  store_.free(stored);
}

[[gnu::noinline]] wire::Record Stash::take(StoredRecord& stored) {
  const wire::Record record = store_.read(stored);
  free(stored);
  return record;
}

[[gnu::noinline]] void Stash::drop(StoredRecord* first) {
  while (first != nullptr) {
    free(*std::exchange(first, first->next_part));
  }
}

bool Stash::add_credit_records(PeerState& peer) {
  transport::SendWindow& window = peer.connection.window();
  if (peer.grant_due) {
    if (!pack_bare(window, wire::RecordType::credit_grant, peer.granted)) {
      return false;
    }
    peer.grant_due = false;
    peer.granted = 0;
  }
  peer.recall_due = peer.recall_due && !pack_bare(window, wire::RecordType::credit_recall);
  return !peer.recall_due;
}

}  // namespace tern::messaging
