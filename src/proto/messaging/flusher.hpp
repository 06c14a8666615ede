#pragma once

#include <atomic>
#include <cstddef>

#include "proto/messaging/operations.hpp"
#include "proto/messaging/peer_state.hpp"

namespace tern::messaging {

/// Flushes and closes: the operations that wait for earlier ones, and report what was lost.
class Flusher {
 public:
  Flusher(Operations& operations, PeerStates& peers) : operations_(operations), peers_(peers) {}

  /// Makes room for one flush_all(), or returns false. The worker's thread may call this while
  /// another has the engine.
  [[nodiscard]] bool reserve_flush_of_all();

  void flush(PeerState& peer, Operation& flush) { enqueue(peer, flush, nullptr); }
  void flush_all(Operation& flush);
  void withdraw(Operation& flush, Status status);

  /// Starts closing the peer's connection, which must exist. `close`, if any, completes at its end.
  void close(PeerState& peer, CloseMode mode, Operation* close);

  /// After anything that may have ended an operation of the peer's.
  void check(PeerState& peer) {
    if (!peer.draining.flushes.empty() || peer.draining.closing) [[unlikely]] {
      advance(peer);
    }
  }

  void handle_ended(PeerState& peer);

  /// Completes a flush or close with the failure that it has to report, if any.
  void report(PeerState& peer, Operation& operation);
  void report_all(Operation& operation);

 private:
  void advance(PeerState& peer);
  void finish_part(Operation& flush_of_all);
  void finish_flush(PeerState& peer, Operation& flush);
  void enqueue(PeerState& peer, Operation& flush, Operation* parent);

  Operations& operations_;
  PeerStates& peers_;
  std::atomic<std::size_t> flushes_of_all_{0};
};

}  // namespace tern::messaging
