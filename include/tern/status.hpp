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
  /// A probe or claim found no message.
  no_match,
  /// The peer closed its stream, and every byte has been received.
  end_of_stream,
  /// These two leave the completion's `delivery` to say how far the operation got.
  cancelled,
  timed_out,
  /// A packer or copier returned false.
  datatype_failed,

  /// The peer's side of the operation was cancelled, timed out or failed.
  abandoned,
  /// The peer has no handler with that id.
  unknown_handler,
  /// The peer's handler did not take the data.
  declined,
  /// The peer has no region with that key, or no longer.
  bad_key,
  /// The region lacks the right.
  access_denied,
  out_of_bounds,
  misaligned,

  /// This worker closed the peer, or itself.
  closed,
  /// A close reached `close_timeout` with messages still unconfirmed.
  close_timed_out,
  /// Nothing was heard from the peer for `peer_timeout`.
  peer_unreachable,
  /// The peer answers, but some frames have not reached it for `peer_timeout`.
  path_broken,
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
  header_too_long,
  invalid_handler,
  invalid_option,
  invalid_request,
  invalid_claim,
  invalid_loan,
  invalid_caller,
  invalid_atomic,
  invalid_element_size,
  stream_closed,
  /// The call would block, or dispatch again, inside a callback or handler.
  in_callback,
  too_many_peers,
  /// A setting, address or link description is wrong. Only thrown, in an Error.
  invalid_argument,
  /// DPDK, a device or the system refused. Only thrown, in an Error.
  system_error,

  /// The peer has another secret, or only one end has one.
  secret_mismatch,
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
