// The arguments of active messages, calls, streams and remote memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/operations.hpp>
#include <tern/request.hpp>

namespace tern {

/// Which tagged messages an operation is for.
struct Match {
  Peer from = kAnyPeer;
  Tag tag = 0;
  Tag mask = kExactTag;
};

using HandlerId = std::uint32_t;
inline constexpr HandlerId kMaxHandlers = 4096;
/// The longest header of an active message or call.
inline constexpr std::size_t kMaxHeader = 256;
/// How many kept arrivals and borrowed stream pieces a worker can have at once.
inline constexpr std::size_t kMaxLoans = 512;

/// Whom to reply to. Move it out of the Arrival to reply later.
struct Caller {
  Peer peer = kAnyPeer;
  std::uint64_t ticket = 0;
  /// The size of the caller's reply buffer.
  std::uint64_t room = 0;
};

/// What a handler is told. The spans last until it returns, unless it calls Worker::keep.
struct Arrival {
  enum class Kind : std::uint8_t { message, call, put };

  Kind kind = Kind::message;
  HandlerId id = 0;
  Peer peer = kAnyPeer;
  /// From Worker::set_peer_context, or null.
  void* peer_context = nullptr;
  std::span<const std::byte> header{};
  /// All the data, in place and unaligned, if `claim` is kNoClaim. A put has none.
  std::span<const std::byte> data{};
  /// Of the data, or of the put.
  std::uint64_t length = 0;
  /// The message's immediate data, or the put's notification value.
  std::uint64_t immediate_data = 0;
  /// For data longer than a frame. Pass it to Worker::receive_claimed; if the handler returns
  /// without doing so, or keeping the arrival, the message is declined.
  Claim claim = kNoClaim;
  /// For a call.
  Caller caller{};
};

/// Runs as a Callback does.
using Handler = FunctionRef<Arrival&>;

/// A change in a peer. The handle is valid at least until the handler returns.
struct PeerEvent {
  enum class Kind : std::uint8_t {
    /// A handshake is done, whichever end began it.
    connected,
    /// A connection, or an attempt at one, has ended. Worker::connect starts another.
    down,
    /// A new worker has taken the place of the one that was last connected at this address.
    restarted,
  };

  Kind kind = Kind::connected;
  Peer peer = kAnyPeer;
  /// From Worker::set_peer_context, or null.
  void* peer_context = nullptr;
  /// Why it is down; `ok` for the other kinds.
  Status cause = Status::ok;
};

/// Runs as a Callback does.
using PeerHandler = FunctionRef<const PeerEvent&>;

/// When a stream receive may complete with its buffer not yet full.
struct StreamWait {
  /// Only at the end of the stream. Otherwise, as soon as it has something.
  bool all = false;
  /// It takes only whole elements of this many bytes, of which the buffer holds a whole number.
  std::uint32_t element_bytes = 1;
};

/// Names a registered region. Only who was given it can use the region. Send it as 8 bytes.
enum class Key : std::uint64_t {};

struct Rights {
  bool read = false;
  bool write = false;
  bool atomic = false;
};

/// A place in a peer's region.
struct Remote {
  Peer peer = kAnyPeer;
  Key key{};
  std::uint64_t offset = 0;
};

/// Runs the peer's handler once a put's bytes are all in its memory.
struct Notification {
  HandlerId handler = 0;
  std::uint64_t value = 0;
};

struct Atomic {
  enum class Op : std::uint8_t { add, bit_and, bit_or, bit_xor, swap, compare_swap };

  Op op = Op::add;
  /// 4 or 8. The address must be a multiple of it.
  std::uint8_t bytes = 8;
  /// Whether the completion's `value` is to be what was there before.
  bool fetch = true;
  std::uint64_t operand = 0;
  /// compare_swap stores the operand only if it finds this.
  std::uint64_t expected = 0;
};

}  // namespace tern
