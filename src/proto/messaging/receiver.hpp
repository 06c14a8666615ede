#pragma once

#include <cstdint>

#include <tern/config.hpp>
#include <tern/counters.hpp>

#include "proto/messaging/credit_ledger.hpp"
#include "proto/messaging/matching.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/record_store.hpp"
#include "proto/transport/peer_table.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

/// Puts ordered records in order, matches messages with receives, and places their bytes.
class Receiver {
 public:
  Receiver(const Settings& settings, Operations& operations, PeerStates& peers,
           transport::PeerTable& table, Counters& counters, std::uint64_t seed);

  [[nodiscard]] bool has_unexpected() const { return !unexpected_.empty(); }
  /// Gives a new receive a message that has already arrived, if one fits.
  [[nodiscard]] bool match_unexpected(Operation& receive);
  /// Queues a new receive that no such message fits.
  void post(Operation& receive) { posted_.add(receive); }

  void handle_established(PeerState& peer, std::uint32_t first_order);

  /// The fast path: delivers whole messages for as long as each is the next in order and fits the
  /// next receive. Returns the records that are left for the calls below, which take any record.
  [[nodiscard]] mem::Bytes deliver_run(PeerState& peer, mem::Bytes records);

  /// These three return false if the record is invalid.
  [[nodiscard]] bool handle_ordered(PeerState& peer, const wire::Record& record);
  [[nodiscard]] bool handle_fragment(PeerState& peer, const wire::Record& record);
  /// A credit request or return.
  [[nodiscard]] bool handle_credit(PeerState& peer, const wire::Record& record);

  /// After each frame's records.
  void renew_credit(PeerState& peer) {
    credit_.top_up(peer);
    share_credit();
  }

  /// Adds the pulls, grants and recalls that are due. Returns whether any are left.
  bool fill(PeerState& peer);

  /// Fails the receives that depend on the connection. Whole messages stay to be received.
  void handle_ended(PeerState& peer, Status cause);

  /// Ends every posted receive and drops every stored message. No connection may be left.
  void shut_down();

  /// Whether no receive is part of the way through a message of this peer.
  [[nodiscard]] static bool is_idle(const PeerState& peer) {
    return peer.in.transfers.empty() && peer.in.receive == nullptr;
  }

  [[nodiscard]] std::size_t bytes_stored() const {
    return store_.cells_in_use() * RecordStore::kCellBytes;
  }

 private:
  void share_credit() {
    credit_.serve_waiting();
    while (CreditAccount* account = credit_.take_changed()) {
      static_cast<PeerState*>(account)->connection.request_fill();
    }
  }

  bool accept(PeerState& peer, const wire::Record& record);
  Operation* match(PeerState& peer, const wire::Record& first);
  void deliver_whole(mem::Bytes payload, Operation& receive);
  void finish(Operation& receive);
  bool keep_early(PeerState& peer, const wire::Record& record);
  bool accept_early(PeerState& peer);
  bool accept_long(PeerState& peer, const wire::Record& record);
  bool accept_part(PeerState& peer, const wire::Record& record);
  StoredRecord& keep_unexpected(PeerState& peer, const wire::Record& record);
  void deliver_stored(StoredRecord& message, Operation& receive);
  static void begin_long(const wire::Record& first, Operation& receive);
  static void continue_long(PeerState& peer, wire::RecordType first, Operation& receive);
  StoredRecord& store(PeerState& peer, const wire::Record& record);
  wire::Record take(StoredRecord& stored);
  void end_transfer(Operation& receive);

  Operations& operations_;
  Counters& counters_;
  PeerStates& peers_;
  transport::PeerTable& table_;
  PostedReceives posted_;
  CreditLedger credit_;
  UnexpectedMessages unexpected_;
  RecordStore store_;
};

}  // namespace tern::messaging
