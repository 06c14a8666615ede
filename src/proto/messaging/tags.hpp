#pragma once

#include <cstdint>

#include <tern/config.hpp>
#include <tern/counters.hpp>

#include "mempool/fifo.hpp"
#include "proto/messaging/claims.hpp"
#include "proto/messaging/intake.hpp"
#include "proto/messaging/matching.hpp"

namespace tern::messaging {

/// Tagged messages: brings them and receives together.
class Tags {
 public:
  Tags(const Settings& settings, Operations& operations, Stash& stash, Intake& intake,
       Claims& claims, Counters& counters, std::uint64_t seed);

  /// `source` says whether a new message can still come: `ok`, or why not.
  void post(Operation& receive, Status source) {
    if (!unexpected_.empty() && source != Status::invalid_peer && match_unexpected(receive)) {
      return;
    }
    if (source == Status::ok) [[likely]] {
      list_plain();
      posted_.add(receive);
    } else {
      operations_.finish(receive, source, Delivery::not_sent);
    }
  }

  [[nodiscard]] bool has_messages() const { return !unexpected_.empty(); }
  [[nodiscard]] bool has_message_for(const Receive& wanted) {
    return unexpected_.find(Pattern::of(wanted.from, wanted.tag, wanted.mask)) != nullptr;
  }
  /// Plain receives that have no message yet, and whose sources are `ok`.
  void post_waiting(std::span<const Receive> burst) { plain_.append(burst); }
  [[nodiscard]] std::size_t plain_waiting() const { return plain_.size(); }

  /// A probe or a claim.
  void probe(Operation& probe, Status source);

  /// Ends a receive that has no message.
  void withdraw(Operation& receive, Status status);

  /// The fast path: delivers plain messages for as long as each is the next in order and fits the
  /// next receive. Returns the records that are left.
  [[nodiscard]] mem::Bytes deliver_run(PeerState& peer, mem::Bytes records);
  void accept(PeerState& peer, const wire::Message& message);

  /// Fails the receives that name `source`, which may be kAnySlot.
  void fail_receives(transport::Slot source, Status cause);
  void drop_messages();

 private:
  struct MessageRun;

  MessageRun deliver_to_listed(Peer from, MessageRun run);
  bool match_unexpected(Operation& receive);
  Operation& take_plain();
  void list_plain();
  Operation* take_receive(MatchKey message);

  Operations& operations_;
  Stash& stash_;
  Intake& intake_;
  Claims& claims_;
  Counters& counters_;
  PostedReceives posted_;
  /// Plain receives that came after all of those. One becomes an Operation only if its message does
  /// not come whole and in turn.
  mem::Fifo<Receive> plain_;
  UnexpectedMessages unexpected_;
};

}  // namespace tern::messaging
