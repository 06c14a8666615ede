#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/config.hpp>
#include <tern/counters.hpp>
#include <tern/operations.hpp>

#include "proto/messaging/operations.hpp"
#include "proto/messaging/packing.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

/// Everything that goes to a peer, for every service: turns operations into records, as credit and
/// the window allow, and ends them. sender.cpp has the life of an operation, and
/// sender_records.cpp its records.
class Sender {
 public:
  Sender(const Settings& settings, Operations& operations, Counters& counters)
      : operations_(operations), counters_(counters), eager_limit_(settings.eager_limit) {}

  /// Plain tagged messages. These take the first, and any after it to the same peer that can be
  /// packed at once, and return how many. An inject is refused only when `max_injects` wait.
  std::size_t send(PeerState& peer, std::span<const Send> burst);
  std::size_t inject(PeerState& peer, std::span<const Send> burst);

  /// The fast path of commands: packs a short, contiguous message or reply straight from its
  /// command, if nothing stands in its way. The caller then schedules the connection.
  bool pack_at_once(PeerState& peer, const Command& command);

  /// An operation of any outbound kind.
  void post(PeerState& peer, Operation& operation);

  /// Packs a short result at once, with no operation, or returns false.
  static bool try_answer(PeerState& peer, std::uint64_t ticket, wire::Outcome outcome,
                         mem::Bytes reply, bool urgent);

  /// Tells the peer how its operation ended, with up to 8 bytes of reply. A ticket of 0 wants no
  /// answer. Unless it is `urgent`, it may wait for the application's own next message.
  void answer(PeerState& peer, std::uint64_t ticket, Status status, bool urgent = true,
              mem::Bytes reply = {});

  void fence(PeerState& peer) { peer.out.fence = operations_.next_serial(); }
  void fence_all() { fence_of_all_ = operations_.next_serial(); }

  /// Ends an outbound operation at any stage. Tern does not touch its bytes again.
  void end(PeerState& peer, Operation& operation, Status status, Delivery delivery);
  /// Ends it for a reason of our own, and tells the peer if that is waiting for more.
  void give_up(PeerState& peer, Operation& operation, Status status);

  /// Each peer then needs limit_packing().
  void set_eager_limit(std::uint64_t bytes) { eager_limit_ = bytes; }
  void limit_packing(PeerState& peer) const;

  void handle_established(PeerState& peer, std::uint32_t first_order) const;
  /// A pull, or a grant or recall. False if it is invalid.
  [[nodiscard]] bool handle_record(PeerState& peer, const wire::Record& record);
  [[nodiscard]] static bool awaits_ack(const PeerState& peer) {
    return !peer.out.packed.empty() || !peer.out.unconfirmed.empty() ||
           peer.out.shallows.is_waiting();
  }
  void handle_acked(PeerState& peer);
  /// Adds waiting records, with about `frames` frames of bulk data. Returns whether more wait.
  bool fill(PeerState& peer, std::size_t frames);
  /// Fails what is left.
  void handle_ended(PeerState& peer, Status cause);

  /// Whether everything so far has ended and been confirmed.
  [[nodiscard]] static bool is_idle(const PeerState& peer) {
    return peer.out.active.empty() && peer.connection.window().is_acked(peer.out.last_frame);
  }
  /// Whether something of the application's has not been confirmed.
  [[nodiscard]] static bool has_unconfirmed(const PeerState& peer);

 private:
  /// Whether a new message would be the next to go.
  [[nodiscard, gnu::always_inline]] bool is_clear(const PeerState& peer) const {
    return peer.out.backlog.empty() && !peer.out.abort_due && !is_held(peer, latest_fence(peer));
  }
  [[nodiscard]] std::uint64_t latest_fence(const PeerState& peer) const {
    return std::max(peer.out.fence, fence_of_all_);
  }
  [[nodiscard]] static bool is_held(const PeerState& peer, std::uint64_t fence) {
    const Operation* oldest = peer.out.accesses.front();
    return oldest != nullptr && oldest->serial < fence;
  }
  void enlist(PeerState& peer, Operation& operation) {
    operations_.number(operation);
    peer.out.active.push_back(operation);
    if (operation.is_remote_access()) {
      peer.out.accesses.push_back(operation);
    }
  }
  PackedSends& room_in_packed(Outbound& out);
  bool pack_plain(PeerState& peer, const Command& command);
  /// One that awaits a result.
  bool pack_request(PeerState& peer, const Command& command);
  bool pack_reply(PeerState& peer, const Command& command) const;
  template <bool kCompletes>
  std::size_t pack_run(PeerState& peer, std::span<const Send> burst);
  void post_plain(PeerState& peer, const Send& message, bool detached);
  OperationQueue& queue_for(PeerState& peer, Operation& operation);
  void queue_answer(PeerState& peer, std::uint64_t ticket, wire::Outcome outcome, mem::Bytes reply);
  bool handle_pull(PeerState& peer, const wire::Record& record);
  static void leave_queue(PeerState& peer, Operation& operation);
  static void await_end(PeerState& peer, Operation& operation);

  /// These add all that is left of one operation, and move it on to its next stage.
  Blocked add(PeerState& peer, Operation& operation, std::size_t& frames);
  Blocked add_message(PeerState& peer, Operation& operation);
  static Blocked add_reply(PeerState& peer, Operation& operation);
  static Blocked add_fragments(PeerState& peer, Operation& operation, std::size_t& frames);
  static Blocked add_stream_bytes(PeerState& peer, Operation& operation, std::size_t& frames);

  Blocked add_first_record(PeerState& peer, Operation& operation);
  Blocked add_queue(PeerState& peer, OperationQueue& queue, std::size_t& frames);
  bool add_credit_records(PeerState& peer, bool out_of_credit, bool keep_credit);

  Operations& operations_;
  Counters& counters_;
  std::uint64_t eager_limit_;
  std::uint64_t fence_of_all_ = 0;
};

}  // namespace tern::messaging
