#pragma once

#include <cstdint>

#include <tern/counters.hpp>

#include "proto/messaging/operations.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/puller.hpp"
#include "proto/messaging/sender.hpp"
#include "proto/messaging/stash.hpp"
#include "proto/messaging/tiling.hpp"
#include "proto/wire/message.hpp"

namespace tern::messaging {

/// Brings bytes into operations, for every service: whole, in parts, pulled, or as a reply.
///
/// A service that is given a message's first record calls one of deliver(), keep() and refuse(),
/// unless the message is whole and it has used it itself.
class Intake {
 public:
  Intake(Operations& operations, Stash& stash, Sender& sender, Puller& puller, Counters& counters,
         transport::Random& random)
      : operations_(operations),
        stash_(stash),
        sender_(sender),
        puller_(puller),
        counters_(counters),
        tiling_(random.next(), random.next()) {}

  void deliver(PeerState& peer, const wire::Message& message, Operation& receive);
  /// Stores it, with the parts to come, for deliver_stored() or refuse_stored().
  StoredRecord& keep(PeerState& peer, const wire::Message& message);
  void refuse(PeerState& peer, const wire::Message& message, Status status) {
    sender_.answer(peer, message.ticket(), status);
  }

  void deliver_stored(StoredRecord& first, Operation& receive);
  void refuse_stored(StoredRecord& first, Status status);

  /// These return false if the record is invalid. The first takes parts and aborts.
  [[nodiscard]] bool handle_part(PeerState& peer, const wire::Record& record);
  [[nodiscard]] bool handle_fragment(PeerState& peer, const wire::Record& record);
  [[nodiscard]] bool handle_result(PeerState& peer, const wire::Record& record);

  /// Ends a receive that has a message. The rest of its bytes are dropped. `urgent` is as for
  /// Sender::answer().
  void end(PeerState& peer, Operation& receive, Status status, bool urgent = true);
  void handle_ended(PeerState& peer, Status cause);

  /// First records of puts that are complete, and whose handlers are to be told.
  mem::List<StoredRecord>& notifications() { return notifications_; }

 private:
  bool begin(PeerState& peer, const wire::Message& message, Operation& receive);
  void await_rest(PeerState& peer, Operation& receive);
  void finish(PeerState& peer, Operation& operation);
  bool place(PeerState& peer, Operation& operation, std::uint64_t offset, mem::Bytes piece);
  bool reject(PeerState& peer, Operation& operation);
  void fail(PeerState& peer, Operation& operation, Status status);
  Operation* find_awaiting(const PeerState& peer, std::uint64_t ticket);

  Operations& operations_;
  Stash& stash_;
  Sender& sender_;
  Puller& puller_;
  Counters& counters_;
  Tiling tiling_;
  mem::List<StoredRecord> notifications_;
};

}  // namespace tern::messaging
