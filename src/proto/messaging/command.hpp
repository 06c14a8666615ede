// What passes between a worker and its endpoint, beyond plain sends, receives and completions.
#pragma once

#include <cstdint>

#include <tern/data.hpp>
#include <tern/operations.hpp>
#include <tern/request.hpp>

#include "mempool/bytes.hpp"
#include "mempool/datagram.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

/// Whether an operation of this kind goes through the Sender.
constexpr bool is_outbound(OperationKind kind) {
  return kind == OperationKind::send || kind >= OperationKind::put ||
         (kind >= OperationKind::active_message && kind <= OperationKind::stream_close);
}

/// Whether Sender::pack_at_once() may take one.
constexpr bool can_pack_at_once(OperationKind kind) {
  return is_outbound(kind) && kind != OperationKind::stream_send &&
         kind != OperationKind::stream_close;
}

/// Where a completion goes, if not to the queue.
struct Addressee {
  Callback callback{};
  /// The worker's handle for a Request, whose low half is below `max_operations`; or 0.
  std::uint64_t request = 0;

  explicit operator bool() const { return callback || request != 0; }
};

/// Starts any one operation. The worker has checked it. What it points to may be temporary, except
/// for an active message's or call's header, and the memory that the layouts describe.
struct Command {
  OperationKind kind = OperationKind::send;
  /// The envelope's flags that the application chose.
  std::uint8_t flags = 0;
  /// The header and the data, which is contiguous, are copied. No completion follows.
  bool copied = false;
  Peer peer = kAnyPeer;
  /// As in the envelope. Also a receive's tag and mask; a reply's ticket and room; whether a
  /// stream receive waits for all, and its element size; a close's mode.
  std::uint64_t subject = 0;
  std::uint64_t detail = 0;
  std::uint64_t user = 0;
  Addressee addressee{};
  Duration timeout = Duration::max();
  mem::Bytes header{};
  const Layout* source = nullptr;
  const Layout* target = nullptr;
  /// For a receive. With no target, it is a discard.
  Claim claim = kNoClaim;
};

/// Something for the worker's thread to dispatch: a completion with an addressee, an arrival, or a
/// peer event.
struct Notice {
  struct ForHandler {
    /// The header, and after it the data if there is no claim.
    const std::byte* bytes;
    /// To be given back to the endpoint.
    void* hold;
    std::uint64_t ticket;
    std::uint32_t header_size;
    wire::RecordType type;
  };

  /// For an arrival: `tag` is the handler id, `value` the envelope's detail or the notification's
  /// value, and `handle` the claim. For a peer event, `tag` is its kind.
  Completion completion;
  Addressee addressee;
  /// Set if there is no addressee.
  ForHandler arrival;

  /// Given that there is no addressee.
  [[nodiscard]] bool is_peer_event() const { return arrival.type == wire::RecordType{}; }
};

}  // namespace tern::messaging
