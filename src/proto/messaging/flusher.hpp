#pragma once

#include <atomic>
#include <cstddef>

#include "proto/messaging/operation.hpp"
#include "proto/messaging/peer_state.hpp"

namespace tern::messaging {

/// Flushes and closes: the operations that wait for earlier ones, and report what was lost.
class Flusher {
 public:
  /// Each flush of all peers may need an operation for every peer.
  static constexpr std::size_t kMaxFlushesOfAll = 16;

  Flusher(Operations& operations, PeerStates& peers) : operations_(operations), peers_(peers) {}

  /// Makes room for one flush_all(), or returns false. The worker's thread may call this while
  /// another has the engine.
  [[nodiscard]] bool reserve_flush_of_all();

  void flush(PeerState& peer, Operation& flush);
  void flush_all(Operation& flush);

  /// Starts closing the peer's connection, which must exist. `close`, if any, completes at its end.
  void close(PeerState& peer, CloseMode mode, Operation* close);

  /// After anything that may have confirmed a send or ended a transfer.
  void check(PeerState& peer) {
    if (!peer.draining.flushes.empty() || peer.draining.closing) [[unlikely]] {
      advance(peer);
    }
  }

  /// A message to the peer will never be confirmed.
  void note_failure(PeerState* peer, Peer handle, Status cause);

  void handle_ended(PeerState& peer);

  /// Completes a flush or close with the failure that it has to report, if any.
  void report(PeerState& peer, Operation& operation);
  void report_all(Operation& operation);

 private:
  void advance(PeerState& peer);
  static bool fix_last_frame(PeerState& peer, Operation& flush);
  void finish_part(Operation& flush_of_all);
  void finish_flush(PeerState& peer, Operation& flush);
  void enqueue(PeerState& peer, Operation& flush, Operation* parent);

  Operations& operations_;
  PeerStates& peers_;
  Status unreported_ = Status::ok;
  Peer unreported_peer_{};
  std::atomic<std::size_t> flushes_of_all_{0};
};

}  // namespace tern::messaging
