#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "mempool/object_pool.hpp"
#include "proto/messaging/command.hpp"
#include "proto/messaging/cursor.hpp"
#include "proto/transport/timer_heap.hpp"

namespace tern::messaging {

/// A transfer gives way to the next after each stretch of this many bytes.
inline constexpr std::uint64_t kStretchBytes = std::uint64_t{1} << 20U;

struct ByPeer {};
struct Access {
  static constexpr bool kUncleared = true;
};
struct StoredRecord;
struct Region;

/// The start of an operation, ahead of what is cleared. The plain hook holds it in the queue of its
/// current stage; the ByPeer hook lets a flush, or a connection's end, find it.
struct OperationCore : mem::Hook<>, mem::Hook<ByPeer> {
  enum class Stage : std::uint8_t {
    /// Nothing has been sent, or no message matched.
    queued,
    /// Queued, in PostedReceives' index of patterns; and then in that of sources too.
    indexed,
    indexed_by_source,
    /// Some of its parts or stream bytes are in the window.
    begun,
    announced,
    /// It is in no queue while it has sent all that has been pulled so far.
    sending_fragments,
    /// Waits for the ack of `frame`.
    unconfirmed,
    /// Waits for a result, and for any reply.
    unanswered,
    /// A receive that has its message, and waits for parts.
    matched,
    pulling,
    /// Stands for a claimed message.
    claimed,
  };

  enum class Owner : std::uint8_t {
    /// The application, which gets a completion.
    application,
    /// The application, which was told that it is done. It counts against `max_injects`.
    detached,
    /// The endpoint, on a peer's behalf. It counts against that peer's credit.
    peer,
    /// The endpoint itself.
    endpoint,
  };

  explicit OperationCore(OperationKind of_kind) : kind(of_kind) {}

  [[nodiscard]] bool is_outbound() const { return messaging::is_outbound(kind); }
  [[nodiscard]] bool is_unmatched() const {
    return kind == OperationKind::receive && stage <= Stage::indexed_by_source;
  }
  [[nodiscard]] bool is_remote_access() const { return kind >= OperationKind::put; }

  std::uint64_t user;
  /// Also the envelope's subject.
  Tag tag;
  /// As the completion will give it.
  std::uint64_t length;
  Peer peer;

  OperationKind kind;
  Stage stage = Stage::queued;
  Owner owner = Owner::application;
  std::uint32_t frame;
  /// A receive's mask; the envelope's detail; a reply's room; a stream receive's element size.
  std::uint64_t detail;
  /// Where received bytes go.
  Cursor in;
};

/// The part that Operations::start() clears.
struct OperationState {
  /// Its own ticket, or 0; and the peer's for the other side of it, or 0.
  std::uint64_t ticket;
  std::uint64_t remote_ticket;
  std::uint64_t received;
  /// For Tiling.
  std::uint64_t loose_ends;
  std::uint64_t sent;
  std::uint64_t value;
  std::uint64_t handle;
  /// The envelope's flags, sent or received.
  std::uint8_t flags;
  /// Whether `length` is that of the bytes on their way here.
  bool length_known;
  /// Whether frames point into `out`.
  bool borrowed;
  bool wait_all;
  /// A flush or close of all peers, once `peer` names the one that failed.
  bool of_all_peers;
  /// A receive that is meant to take no bytes.
  bool discarding;
  /// Its completion is to be reported as immediate.
  bool capturing;
  wire::Outcome outcome;
  /// An Addressee.
  Callback::Function callback;
  void* callback_context;
  std::uint64_t request;
  transport::Timer* deadline;
  std::byte* copy;
  /// The region that it reads or writes for a peer.
  Region* region;
  /// A claimed message, or the first record of a put that is to notify.
  StoredRecord* stored;
};

/// One operation of any service, from its start to its completion. Each service sets those of the
/// remaining fields that it uses.
struct alignas(mem::kCacheLine) Operation : OperationCore, OperationState, mem::Hook<Access> {
  explicit Operation(OperationKind of_kind) : OperationCore(of_kind) {}

  /// Rises in the order of posting, among operations that have had to wait.
  std::uint64_t serial;
  /// It waits until the remote accesses with lower serial numbers have ended.
  std::uint64_t fence;
  /// Where bytes to send come from.
  Cursor out;
  /// How many of its bytes are to go as fragments.
  std::uint64_t wanted;
  /// The flush of all peers that this one is a part of.
  Operation* parent;
  const std::byte* header_start;
  std::size_t header_size;
  std::array<std::byte, sizeof(wire::AtomicHeader)> own_header;
  /// The receiver has yet to pull the last of them.
  bool more_wanted;
  /// How it ended, while its completion waits for a link to let go of a buffer.
  Status held_status;
  Delivery held_delivery;

  /// How many bytes may arrive for it.
  [[nodiscard]] std::uint64_t bytes_expected() const {
    return length_known ? std::min(in.size(), length) : in.size();
  }
  [[nodiscard]] mem::Bytes header() const { return {header_start, header_size}; }
  void set_header(mem::Bytes bytes) {
    header_start = bytes.data();
    header_size = bytes.size();
  }
};

using OperationQueue = mem::List<Operation>;
using PeerOperations = mem::List<Operation, ByPeer>;

}  // namespace tern::messaging
