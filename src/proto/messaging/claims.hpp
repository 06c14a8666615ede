#pragma once

#include "proto/messaging/intake.hpp"
#include "proto/messaging/operations.hpp"

namespace tern::messaging {

/// Stored messages that the application has been told of, and has yet to receive or discard.
class Claims {
 public:
  Claims(Operations& operations, Stash& stash, Intake& intake)
      : operations_(operations), stash_(stash), intake_(intake) {}

  Claim add(StoredRecord& first) {
    Operation& claim = operations_.start_own(OperationKind::claim, kAnyPeer);
    claim.stage = Operation::Stage::claimed;
    claim.stored = &first;
    claims_.push_back(claim);
    return Claim{operations_.issue_ticket(claim)};
  }

  /// Gives the message to a receive. One that is `discarding` takes none of its bytes, and declines
  /// it if it was for a handler.
  void redeem(Claim claim, Operation& receive) {
    StoredRecord* message = take(operations_.find(static_cast<std::uint64_t>(claim)));
    if (message == nullptr) {
      operations_.finish(receive, Status::invalid_claim, Delivery::not_sent);
    } else if (receive.discarding && message->header().type > wire::RecordType::tagged) {
      intake_.refuse_stored(*message, Status::declined);
      operations_.finish(receive, Status::ok);
    } else {
      intake_.deliver_stored(*message, receive);
    }
  }

  void decline(Claim claim) {
    if (StoredRecord* message = take(operations_.find(static_cast<std::uint64_t>(claim)))) {
      const bool is_tagged = message->header().type <= wire::RecordType::tagged;
      intake_.refuse_stored(*message, is_tagged ? Status::abandoned : Status::declined);
    }
  }

  void drop_all() {
    while (StoredRecord* message = take(claims_.front())) {
      stash_.drop(message);
    }
  }

 private:
  StoredRecord* take(Operation* claim) {
    if (claim == nullptr || claim->stage != Operation::Stage::claimed) {
      return nullptr;
    }
    StoredRecord* message = claim->stored;
    OperationQueue::remove(*claim);
    operations_.finish(*claim, Status::ok);
    return message;
  }

  Operations& operations_;
  Stash& stash_;
  Intake& intake_;
  OperationQueue claims_;
};

}  // namespace tern::messaging
