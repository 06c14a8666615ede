#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tern {

/// The result of posting an operation, and of the operation itself.
enum class Status : std::uint8_t {
  ok,
  /// A queue is full and nothing was posted. Poll, then post again.
  try_again,
  /// The message was longer than the receive's buffer, which holds its start.
  truncated,

  /// This worker closed the peer, or itself.
  closed,
  /// A close reached `close_timeout` with messages still unconfirmed.
  close_timed_out,
  /// Nothing was heard from the peer for `peer_timeout`.
  peer_unreachable,
  /// The peer closed the connection.
  peer_closed,
  /// The peer no longer knows the connection: it restarted, or gave up on this worker.
  peer_reset,
  /// The peer has no room for another connection, or is closing.
  peer_refused,
  /// The two ends share no wire version.
  version_mismatch,
  /// One end broke the protocol.
  protocol_error,

  invalid_peer,
  invalid_buffer,
  inject_too_long,
  too_many_peers,
  /// A setting, address or link description is wrong. Only thrown, in an Error.
  invalid_argument,
  /// DPDK, a device or the system refused. Only thrown, in an Error.
  system_error,
};

/// A short phrase for the status. The text is static.
std::string_view to_string(Status status) noexcept;

/// Thrown by set-up calls. The data path returns a Status instead and never throws.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace tern
