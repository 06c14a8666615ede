// The values that pass between an application and its worker.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/status.hpp>

namespace tern {

using Tag = std::uint64_t;

/// Receive masks: a message matches when its tag equals the receive's in every set bit.
inline constexpr Tag kExactTag = ~Tag{0};
inline constexpr Tag kAnyTag = 0;

/// The longest message that Worker::inject takes.
inline constexpr std::size_t kMaxInject = 512;

/// Another worker, as one worker knows it. It means nothing to any other worker.
///
/// A handle from Worker::connect is valid until it is closed; one from a completion, while that
/// peer is connected or has messages waiting. After that it lasts until its slot is needed for
/// another address, and is then refused with `invalid_peer`.
enum class Peer : std::uint64_t {};

/// As a receive's source: any peer. In a flush: all of them.
inline constexpr Peer kAnyPeer{};

/// The plain forms of a tagged send and receive, which can be posted in bursts.
struct Send {
  Peer to{};
  Tag tag = 0;
  /// A send borrows these bytes until its completion is polled; an inject copies them.
  std::span<const std::byte> data{};
  /// Returned in the completion.
  std::uint64_t user = 0;
};

struct Receive {
  Peer from = kAnyPeer;
  Tag tag = 0;
  Tag mask = kExactTag;
  /// Belongs to Tern until the completion is polled.
  std::span<std::byte> buffer{};
  /// Returned in the completion.
  std::uint64_t user = 0;
};

/// The result of posting a burst: the first `count` were accepted.
struct Posted {
  std::size_t count = 0;
  /// Why the next one was not; `ok` if all were.
  Status status = Status::ok;
};

/// A message that has been taken out of matching, and waits to be received or discarded.
enum class Claim : std::uint64_t {};
inline constexpr Claim kNoClaim{};

/// Bytes that the application reads in Tern's own buffers, until Worker::release.
enum class Loan : std::uint64_t {};
inline constexpr Loan kNoLoan{};

enum class OperationKind : std::uint8_t {
  send,
  receive,
  flush,
  close,
  probe,
  claim,
  active_message,
  call,
  reply,
  stream_send,
  stream_close,
  stream_receive,
  stream_borrow,
  put,
  get,
  atomic,
};

/// How far an operation got. This matters when it was cancelled, timed out or lost its peer.
enum class Delivery : std::uint8_t {
  delivered,
  /// It had no effect: nothing left, or no message was taken.
  not_sent,
  /// The peer may or may not have it; a receive has used up a message, and has only part of it.
  unknown,
};

/// The end of one accepted operation.
struct Completion {
  std::uint64_t user = 0;
  /// The message's tag.
  Tag tag = 0;
  /// The whole length of the message or reply, also when it was truncated. For a stream, the bytes
  /// that went in or came out.
  std::uint64_t length = 0;
  /// The other end. For a flush of all peers, one that failed, else kAnyPeer.
  Peer peer{};
  /// The message's immediate data, or what an atomic found.
  std::uint64_t value = 0;
  /// See claim() and loan().
  std::uint64_t handle = 0;
  OperationKind kind = OperationKind::send;
  Status status = Status::ok;
  Delivery delivery = Delivery::delivered;
  bool has_immediate_data = false;

  /// After a claim that succeeded.
  [[nodiscard]] Claim claim() const { return Claim{handle}; }

  /// After a stream borrow that succeeded.
  [[nodiscard]] Loan loan() const { return Loan{handle}; }
  [[nodiscard]] std::span<const std::byte> borrowed() const {
    return {std::bit_cast<const std::byte*>(value), length};
  }
};

enum class CloseMode : std::uint8_t {
  /// First finish the sends and the transfers under way, for at most `close_timeout`.
  drain,
  /// End everything now, with `closed`.
  force,
};

}  // namespace tern
