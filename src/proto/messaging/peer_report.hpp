#pragma once

#include <cstdint>

#include "proto/messaging/peer_state.hpp"

namespace tern::messaging {

/// A copy of what an operator wants to know of one peer.
struct PeerReport {
  explicit PeerReport(const PeerState& peer);

  transport::Connection::Report connection;
  /// Why the latest connection ended, if there is none.
  Status ended_by;
  std::uint64_t credit_bytes;
  /// Of the eager budget.
  std::uint64_t bytes_held;
};

}  // namespace tern::messaging
