#pragma once

#include <cstdint>

#include "proto/messaging/lender.hpp"
#include "proto/messaging/operations.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/stash.hpp"

namespace tern::messaging {

/// The receiving side of streams. Bytes go straight to a waiting receive, or wait in the stash.
/// A stream has a window of its own, so that one that is not read leaves credit for messages.
class StreamReader {
 public:
  StreamReader(Operations& operations, Stash& stash, Lender& lender)
      : operations_(operations), stash_(stash), lender_(lender) {}

  /// A stream receive or borrow.
  void post(PeerState& peer, Operation& receive);
  /// Ends it with the bytes that it has.
  void withdraw(PeerState& peer, Operation& receive, Status status);

  static void handle_established(PeerState& peer);
  /// Stream bytes or their end, in order. False if the record is invalid.
  [[nodiscard]] bool accept(PeerState& peer, const wire::Record& record);
  /// False if the window was full.
  static bool add_grant(PeerState& peer);

  /// Ends the receives that can end: with stored bytes, the stream's end, or the connection's.
  void pump(PeerState& peer);
  void drop_bytes(PeerState& peer);

 private:
  bool serve(PeerState& peer, Operation& receive);
  void serve_from_store(PeerState& peer, Operation& receive);
  [[nodiscard]] static std::uint64_t stored_bytes(const StreamIn& stream, std::uint64_t enough);
  /// Gives `receive` bytes from the start of `piece`, and removes them. Returns how it is to end,
  /// or `try_again`.
  Status feed(PeerState& peer, Operation& receive, mem::Bytes& piece, std::uint64_t most);
  void finish(Operation& receive, Status status);

  Operations& operations_;
  Stash& stash_;
  Lender& lender_;
};

}  // namespace tern::messaging
