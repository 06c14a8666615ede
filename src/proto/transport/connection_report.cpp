// What a connection tells an operator, and takes from one.
#include "proto/transport/connection.hpp"
#include "proto/transport/peer_table.hpp"

namespace tern::transport {

Journal::Who Connection::who() const {
  return {host_.options.port, host_.peers.handle(slot_), route_.to};
}

Limit Connection::limit() const {
  if (state_ != State::established) {
    return state_ == State::connecting ? Limit::link : Limit::application;
  }
  const TransmitBatch& batch = host_.scheduler.batch(route_.rail);
  const bool has_work = wants_fill_ || sent_.has_sendable();
  if ((sent_.has_in_flight() && is_timing_out()) || (has_work && batch.is_stalled())) {
    return Limit::link;
  }
  if (!has_work) {
    return Limit::application;
  }
  if (held_) {
    return control_ != nullptr ? Limit::congestion : Limit::window;
  }
  if (sent_.lacks_blocks() || batch.lacks_mbufs()) {
    return Limit::pool;
  }
  if (!sent_.is_full()) {
    return Limit::engine;
  }
  return sent_.frames() >= sent_.flight() && sent_.flight() < sent_.ceiling() ? Limit::congestion
                                                                              : Limit::window;
}

Connection::Report Connection::report() const {
  Report report{.state = state_,
                .route = route_,
                .limit = limit(),
                .tally = tally_,
                .round_trip = round_trip_,
                .silence = host_.scheduler.now() - last_heard(),
                .mtu = mtu_,
                .in_flight = sent_.frames(),
                .window = sent_.flight(),
                .paths_up = state_ == State::established && paths_ == nullptr ? 1U : 0U};
  report.tally.sent = frames_sent();
  for (std::uint8_t path = 0; paths_ != nullptr && path < paths_->size(); ++path) {
    report.paths_up += paths_->is_up(path) ? 1U : 0U;
  }
  return report;
}

void Connection::follow_settings() {
  if (state_ == State::idle) {
    return;
  }
  wake_by(now());
  if (state_ == State::established) {
    sent_.limit_flight(sent_.flight(), renew_ceiling());
    schedule();
  }
}

}  // namespace tern::transport
