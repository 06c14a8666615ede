#pragma once

#include <cstdint>

#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "proto/messaging/credit_ledger.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/packed_sends.hpp"
#include "proto/messaging/record_store.hpp"
#include "proto/messaging/shallows.hpp"
#include "proto/transport/connection.hpp"

namespace tern::messaging {

using transport::slot_of;

/// The Sender's part of a peer.
struct Outbound {
  std::uint32_t credit = 0;
  std::uint32_t next_order = 0;
  /// The latest frame whose ack confirms something of the application's.
  std::uint32_t last_frame = 0;
  /// The latest that answers the peer's operations.
  std::uint32_t last_answer = 0;
  /// The longest plain message that is packed when it is posted.
  std::uint32_t packing_limit = 0;
  /// The serial number at the latest fence of this peer alone.
  std::uint64_t fence = 0;
  /// Puts, gets and atomics, until they end, in the order posted.
  mem::List<Operation, Access> accesses;
  /// Messages whose records are not all in the window yet.
  OperationQueue backlog;
  /// Operations that are wholly in the window and end with its ack, in frame order.
  OperationQueue unconfirmed;
  /// The same for sends that have no Operation.
  PackedSendsQueue packed;
  /// Every Operation, until it ends, in the order posted.
  PeerOperations active;
  /// The application's replies, and the endpoint's own answers, which no fence may hold up.
  OperationQueue replies;
  OperationQueue answers;
  /// Operations with fragments left to add.
  OperationQueue fragmenting;
  OperationQueue stream;
  std::uint32_t stream_room = 0;
  /// An eager message was given up part of the way through, and the peer has yet to be told.
  bool abort_due = false;
  bool stream_closed = false;
  bool credit_requested = false;
  bool credit_recalled = false;
  bool bulk_starved : 1 = false;
  bool fragments_first : 1 = false;
  Shallows shallows;
};

/// The Sequencer's and the Intake's part of a peer.
struct Inbound {
  std::uint32_t next_order = 0;
  /// Of the eager message whose parts are arriving. They go to `receive`, or after `last_part`, or
  /// nowhere if both are null.
  std::uint64_t missing_bytes = 0;
  Operation* receive = nullptr;
  StoredRecord* last_part = nullptr;
  /// Records that came before their turn, in order, and the one added last.
  mem::List<StoredRecord> early;
  StoredRecord* latest_early = nullptr;
  /// Receives that wait for more of their message.
  PeerOperations transfers;
};

/// The Puller's part of a peer.
struct Pulls {
  /// Receives with bytes still to pull.
  OperationQueue due;
  /// Bytes pulled that have not arrived.
  std::uint64_t outstanding = 0;
  /// How many more of them call for another look.
  std::int32_t until_look = 0;
  /// The part of them that counts against the budget.
  std::uint32_t charged = 0;
  std::uint32_t transfers = 0;
  bool waiting = false;
  /// Data has come since the peer last had no transfer.
  bool flowing = false;
};

/// The StreamReader's part of a peer.
struct StreamIn {
  OperationQueue receives;
  mem::List<StoredRecord> pieces;
  /// Bytes of the first piece that have been taken.
  std::uint32_t taken = 0;
  /// The peer's window less what it has sent, and what has been read since the last grant, in
  /// credits.
  std::uint32_t room = 0;
  std::uint32_t grant_due = 0;
  /// The connection whose stream is being read, and how far that stream is.
  std::uint32_t incarnation = 0;
  enum class Progress : std::uint8_t {
    unused,
    flowing,
    ended,
    end_reported
  } progress = Progress::unused;
};

/// The Flusher's part of a peer.
struct Draining {
  OperationQueue flushes;
  OperationQueue closes;
  /// Why something was lost, until a flush or close has said so.
  Status unreported = Status::ok;
  bool closing = false;
};

/// What messaging keeps for one slot. It outlasts the slot's connections.
struct PeerState : CreditAccount {
  explicit PeerState(transport::Connection& of_slot) : connection(of_slot) {}

  [[nodiscard]] bool is_established() const {
    return connection.state() == transport::Connection::State::established;
  }
  [[nodiscard]] bool has_connection() const {
    return connection.state() != transport::Connection::State::idle;
  }

  transport::Connection& connection;
  Peer handle{};
  // For idle peers to stay small, the plain fields sit in the padding of the parts before them.
  [[no_unique_address]] Outbound out;
  /// Counts the connections that have ended; `ended_by` is the latest cause.
  std::uint32_t incarnation = 0;
  Inbound in;
  Pulls pulls;
  [[no_unique_address]] StreamIn stream;
  /// Names the worker that was last connected at this address; 0 if that is not known.
  std::uint32_t instance = 0;
  [[no_unique_address]] Draining draining;
  Status ended_by = Status::closed;
  /// A bit for each PeerEvent::Kind.
  std::uint8_t events_due = 0;
  bool held_by_application = false;
};

using PeerStates = mem::StableVector<PeerState>;

}  // namespace tern::messaging
