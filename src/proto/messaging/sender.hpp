#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/config.hpp>
#include <tern/counters.hpp>
#include <tern/operations.hpp>

#include "mempool/object_pool.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

/// Turns sends into records, as credit and the window allow, and completes them on their acks.
class Sender {
 public:
  Sender(const Settings& settings, Operations& operations, Counters& counters);

  /// These take the first message, and any after it to the same peer that can be packed at once.
  /// They return how many. An inject is refused if it would have to wait and `max_injects` do.
  std::size_t send(PeerState& peer, std::span<const Send> burst);
  std::size_t inject(PeerState& peer, std::span<const Send> burst);

  void handle_established(PeerState& peer, std::uint32_t first_order) const;
  /// A pull, a credit grant or a recall. False if it is invalid.
  [[nodiscard]] bool handle_record(PeerState& peer, const wire::Record& record);
  void handle_acked(PeerState& peer);
  /// Adds waiting records, with about `frames` frames of fragments. Returns whether more wait.
  bool fill(PeerState& peer, std::size_t frames);
  /// Fails what is left.
  void handle_ended(PeerState& peer, Status cause);

  /// Whether every send and inject so far has been confirmed.
  [[nodiscard]] static bool is_idle(const PeerState& peer) {
    return peer.out.backlog.empty() && peer.out.transfers.empty() &&
           peer.connection.window().is_acked(peer.out.last_frame);
  }

  [[nodiscard]] std::size_t queued_injects() const { return copies_.in_use(); }

 private:
  enum class Payload : std::uint8_t { stays, leaves };
  enum class Blocked : std::uint8_t { no, by_credit, by_window };

  /// Adds one ordered record; `fixed.header` is filled in here.
  template <Payload kPayload, class Fixed>
  static Blocked add_ordered(PeerState& peer, wire::RecordType type, Fixed fixed,
                             mem::Bytes payload);
  template <bool kCompletes>
  std::size_t pack_run(PeerState& peer, std::span<const Send> burst);

  static void await_ack(PeerState& peer, Operation& send) {
    send.frame = peer.out.last_frame;
    peer.out.unconfirmed.push_back(send);
    peer.connection.request_ack();
  }

  void enqueue(PeerState& peer, Operation& send);
  bool enqueue_copy(PeerState& peer, Tag tag, mem::Bytes data);
  bool handle_pull(PeerState& peer, const wire::Record& record);
  Blocked add_backlog(PeerState& peer);
  Blocked add_first_in_backlog(PeerState& peer, Operation& send);
  static Blocked add_parts(PeerState& peer, Operation& send);
  static std::size_t add_fragments(PeerState& peer, std::size_t frames);
  bool add_credit_records(PeerState& peer, bool out_of_credit);
  void finish(Operation& send, Status status);

  Operations& operations_;
  Counters& counters_;
  std::uint64_t eager_limit_;
  mem::BlockPool copies_;
};

}  // namespace tern::messaging
