#pragma once

#include <cstdint>

#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "proto/messaging/credit_ledger.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/record_store.hpp"
#include "proto/transport/connection.hpp"

namespace tern::messaging {

using transport::slot_of;

/// The Sender's part of a peer.
struct Outbound {
  std::uint32_t credit = 0;
  std::uint32_t next_order = 0;
  /// The latest frame that carries part of a message.
  std::uint32_t last_frame = 0;
  /// The longest message that goes as one record, and the longest that is packed when posted.
  std::uint32_t whole_limit = 0;
  std::uint32_t packing_limit = 0;
  /// Sends whose ordered records are not all in the window yet.
  OperationQueue backlog;
  /// Sends that are wholly in the window, in frame order.
  OperationQueue unconfirmed;
  /// Pulled sends with fragments left to add.
  OperationQueue pulled;
  /// Announced sends, until they complete, in the order posted.
  PeerOperations transfers;
  bool credit_requested = false;
  bool credit_recalled = false;
  bool fragments_starved = false;
};

/// The Receiver's part of a peer.
struct Inbound {
  std::uint32_t next_order = 0;
  /// Of the eager message whose parts are arriving. They go to `receive`, or after `last_part`.
  std::uint64_t missing_bytes = 0;
  Operation* receive = nullptr;
  StoredRecord* last_part = nullptr;
  /// Records that came before their turn, in order, and the one added last.
  mem::List<StoredRecord> early;
  StoredRecord* latest_early = nullptr;
  /// Receives that have matched an announcement, and those of them whose pull is still to send.
  PeerOperations transfers;
  OperationQueue pulls_due;
};

/// The Flusher's part of a peer.
struct Draining {
  OperationQueue flushes;
  OperationQueue closes;
  /// Why a message went unconfirmed, until a flush or close has said so.
  Status unreported = Status::ok;
  bool closing = false;
};

/// What messaging keeps for one slot. It outlasts the slot's connections.
struct PeerState : CreditAccount {
  explicit PeerState(transport::Connection& of_slot) : connection(of_slot) {}

  transport::Connection& connection;
  Peer handle{};
  /// Counts the connections that have ended; `ended_by` is the latest cause.
  std::uint32_t incarnation = 0;
  Status ended_by = Status::closed;
  bool held_by_application = false;
  Outbound out;
  Inbound in;
  Draining draining;
};

using PeerStates = mem::StableVector<PeerState>;

}  // namespace tern::messaging
