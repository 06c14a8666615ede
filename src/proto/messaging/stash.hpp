#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/config.hpp>

#include "proto/messaging/credit_ledger.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/record_store.hpp"
#include "proto/transport/peer_table.hpp"
#include "proto/wire/message.hpp"

namespace tern::messaging {

/// The memory that peers can make a worker use, and the credit that keeps it within the budget.
class Stash {
 public:
  static std::size_t cells_in(const Settings& settings) {
    return settings.eager_budget / RecordStore::kCellBytes;
  }

  Stash(const Settings& settings, PeerStates& peers, transport::PeerTable& table);

  void handle_established(PeerState& peer);
  void handle_ended(PeerState& peer);

  /// A record arrived. False if the peer lacked the credit.
  [[nodiscard]] bool spend(PeerState& peer, std::uint32_t cost) {
    return credit_.spend(peer, cost);
  }
  /// A credit request or return. False if it is invalid.
  [[nodiscard]] bool handle_record(PeerState& peer, const wire::Record& record);

  /// Keeps a record that was just paid for, or just taken.
  StoredRecord& store(PeerState& peer, const wire::Record& record);
  /// These three return a record that is valid until one is called again. The first leaves out a
  /// message's data, and the last frees it.
  wire::Record read_envelope(const StoredRecord& stored) {
    return store_.read(stored, sizeof(wire::EnvelopeRecord) + wire::kLongestServiceHeader);
  }
  wire::Record read(const StoredRecord& stored) { return store_.read(stored); }
  wire::Record take(StoredRecord& stored);
  /// Frees a record and the parts that follow it.
  void drop(StoredRecord* first);

  /// Counts other memory as if it were stored records.
  void charge(PeerState& peer, std::uint32_t cells) { credit_.note_stored(peer, cells); }
  void refund(PeerState& peer, std::uint32_t cells) { credit_.note_freed(peer, cells); }

  /// After each frame's records.
  void renew_credit(PeerState& peer) {
    credit_.top_up(peer);
    share_credit();
  }

  /// After anything that may have freed memory, once no record is between take() and store().
  void share_credit() {
    credit_.serve_waiting();
    while (CreditAccount* account = credit_.take_changed()) {
      static_cast<PeerState*>(account)->connection.request_fill();
    }
  }

  /// Adds the grant and the recall that are due. False if the window was full.
  static bool add_credit_records(PeerState& peer);

  [[nodiscard]] PeerState& peer_of(const StoredRecord& stored) const { return peers_[stored.slot]; }
  [[nodiscard]] std::size_t cells_in_use() const { return store_.cells_in_use(); }

 private:
  void free(StoredRecord& stored);

  PeerStates& peers_;
  transport::PeerTable& table_;
  CreditLedger credit_;
  RecordStore store_;
};

}  // namespace tern::messaging
