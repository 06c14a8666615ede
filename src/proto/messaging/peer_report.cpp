#include "proto/messaging/peer_report.hpp"

namespace tern::messaging {
namespace {

using transport::Limit;

// The oldest operations speak for the rest.
bool awaits_pull(const Outbound& out) {
  constexpr int kMostToLookAt = 16;
  const Operation* operation = out.active.front();
  for (int seen = 0; operation != nullptr && seen < kMostToLookAt; ++seen) {
    if (operation->stage == Operation::Stage::announced ||
        operation->stage == Operation::Stage::sending_fragments) {
      return true;
    }
    operation = out.active.after(*operation);
  }
  return false;
}

// Given that the connection would take more.
Limit limit_above_transport(const Outbound& out) {
  if ((out.credit_requested && !out.backlog.empty()) || !out.stream.empty()) {
    return Limit::credit;
  }
  return awaits_pull(out) ? Limit::receiver : Limit::application;
}

}  // namespace

PeerReport::PeerReport(const PeerState& peer)
    : connection(peer.connection.report()),
      ended_by(peer.ended_by),
      credit_bytes(std::uint64_t{peer.out.credit} * RecordStore::kCellBytes),
      bytes_held(std::uint64_t{peer.stored} * RecordStore::kCellBytes) {
  if (connection.limit == Limit::application) {
    connection.limit = limit_above_transport(peer.out);
  }
}

}  // namespace tern::messaging
