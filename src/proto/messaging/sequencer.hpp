#pragma once

#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/stash.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

/// Keeps the ordered records that arrive before their turn.
class Sequencer {
 public:
  explicit Sequencer(Stash& stash) : stash_(stash) {}

  /// False if its number has been used already.
  [[nodiscard]] bool keep(PeerState& peer, const wire::Record& record);

  /// Takes the kept record whose turn has come, if there is one.
  [[nodiscard]] bool take_next(PeerState& peer, wire::Record& record) {
    Inbound& in = peer.in;
    StoredRecord* first = in.early.front();
    if (first == nullptr || first->header().word != in.next_order) {
      return false;
    }
    mem::List<StoredRecord>::remove(*first);
    if (in.latest_early == first) {
      in.latest_early = nullptr;
    }
    record = stash_.take(*first);
    return true;
  }

  void handle_ended(PeerState& peer);

 private:
  Stash& stash_;
};

}  // namespace tern::messaging
