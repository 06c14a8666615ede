// How a connection follows congestion.
#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "proto/transport/connection.hpp"

namespace tern::transport {
namespace {

// On a longer path most frames in flight are on the wire, and not in the peer's queue.
constexpr Duration kShortRoundTrip = std::chrono::microseconds(250);
constexpr Duration kRestAfter = std::chrono::seconds(1);
// Other paths are worth their probes only to a flow of this many frames.
constexpr std::uint32_t kFramesToSpread = 1024;

}  // namespace

std::uint16_t Connection::flight_to_a_rail() const {
  const auto lengths = static_cast<std::uint64_t>(round_trip_.least() / kShortRoundTrip);
  return static_cast<std::uint16_t>(std::min(host_.options.settings.flight_frames,
                                             peer_queue_ * std::max<std::uint64_t>(lengths, 1)));
}

[[gnu::noinline]] void Connection::note_mark() {
  ++host_.counters.frames_marked;
  if (has(wire::kFeatureMarks)) {
    acks_.note_mark();
  }
}

[[gnu::noinline]] void Connection::follow_congestion(const wire::Header& header, bool sampled,
                                                     std::uint32_t frames_before) {
  if (control_ == nullptr) {
    control_ = host_.controls.make(Congestion(sent_.flight(), queue_target(), counter_), counter_);
    wake_by(rest_due());
  }
  held_ = false;
  if (control_->congestion.allows_bursts() && frames_before != sent_.frames()) {
    control_->pacer.excuse(frames_before - sent_.frames(), now());
  }
  if (control_->congestion.handle_ack(
          {.round_trip = sampled ? round_trip_.latest() : kNever,
           .base = paths_ != nullptr ? paths_->base(header.echo_path()) : round_trip_.least(),
           .unpolled = host_.scheduler.absence() +
                       (header.held() < kLongestExactHold ? Duration{0} : header.held()),
           .echo = header.echo,
           .frames_before = frames_before,
           .frames_freed = frames_before - sent_.frames(),
           .marked = (header.flags & wire::kMarked) != 0})) {
    end_round();
  }
}

std::uint16_t Connection::renew_ceiling() {
  if (paths_ == nullptr) {
    return flight_to_a_rail();
  }
  paths_->limit_flight(flight_to_a_rail());
  return paths_->flight();
}

void Connection::end_round() {
  const std::uint16_t ceiling = renew_ceiling();
  Congestion& congestion = control_->congestion;
  const Congestion::Verdict verdict = congestion.end_round(ceiling, counter_, now());
  sent_.limit_flight(congestion.flight(), ceiling);
  const std::uint16_t largest_burst =
      round_trip_.least() < kShortRoundTrip ? ceiling : first_window();
  if (verdict == Congestion::Verdict::clear && sent_.flight() <= largest_burst) {
    end_congestion_control();
    return;
  }
  control_->pacer.set(congestion.frame_interval(largest_burst), mtu_.size(),
                      congestion.batch_time());
  sent_.set_paced(control_->pacer.is_pacing());
  host_.counters.window_cuts += verdict == Congestion::Verdict::cut ? 1 : 0;
  if (paths_ == nullptr && congestion.has_met_queue() &&
      counter_ - control_->first_counter >= kFramesToSpread && has(wire::kFeaturePaths) &&
      host_.options.rails[rail()].source_ports_to(route_.to) > 1) {
    spread();
  }
}

void Connection::end_congestion_control() {
  if (control_ != nullptr) {
    host_.controls.free(std::exchange(control_, nullptr));
    sent_.set_paced(false);
  }
}

Time Connection::rest_due() const {
  if (control_ == nullptr && !(spread_late_ && paths_->is_up(0))) {
    return kNever;
  }
  // Sooner than a keepalive would break the silence.
  return last_busy() + std::min(kRestAfter, host_.options.settings.peer_timeout / 8);
}

// What was learned of the network has gone stale too.
void Connection::rest() {
  if (control_ != nullptr) {
    sent_.limit_flight(first_window(), sent_.ceiling());
    end_congestion_control();
    round_trip_.forget_least();
  }
  if (spread_late_ && paths_->is_up(0)) {
    close_paths();
  }
}

}  // namespace tern::transport
