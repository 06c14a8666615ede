#include "proto/transport/paths.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <limits>

namespace tern::transport {
namespace {

// Smaller frames say more about a path's length than about its rate.
constexpr std::uint32_t kLargeFrame = wire::kSmallestMaxFrame / 2;
constexpr float kGain = 1.0F / 16;
// A path may have this many frames in flight beyond twice its usual load, so that one whose rate is
// unknown is never given much.
constexpr float kFramesOnTrust = 24;
constexpr float kWaitingWeight = 0.4F;
constexpr float kLastResort = std::numeric_limits<float>::max();
// Runs of frames on one path keep a link's batches whole.
constexpr float kStickiness = 15.0F / 16;

constexpr Duration kLongestRetry = std::chrono::milliseconds(100);
constexpr Duration kLongestRoundTrip = std::chrono::seconds(1);
constexpr std::uint8_t kMostProbeDoublings = 16;
// An unused path is measured again after this many of its round trips, or after kLongestRetry: a
// probe that waited for ARP makes a round trip look like a second.
constexpr int kRoundTripsUnused = 32;

// Source ports often share one bottleneck, where probes only add to the queue. So a spare one is
// tried only after this many frames of data, and tried again after this many.
constexpr std::uint32_t kFramesPerFirstProbe = 64;
constexpr std::uint32_t kFramesPerProbe = 512;

float to_ns(Duration duration) {
  return static_cast<float>(duration.count());
}

}  // namespace

Paths::Paths(const RailPairs& pairs, std::span<const Rail> rails, std::uint16_t flight,
             const RoundTrip& of_first)
    : flight_(flight), rails_(rails), answer_route_(pairs.routes[0]) {
  for (std::size_t port = 0; port < kMaxSourcePorts; ++port) {
    for (std::uint8_t pair = 0; pair < pairs.count && size_ < paths_.size(); ++pair) {
      Route route = pairs.routes[pair];
      if (const Rail& rail = rails[route.rail]; port < rail.source_ports_to(route.to)) {
        route.from_port = rail.source_port(port, route);
        const auto* first_there = std::ranges::find(pairs.routes, route.to, &Route::to);
        paths_[size_++] = {.route = route,
                           .remote = static_cast<std::uint8_t>(first_there - pairs.routes.begin()),
                           .shares_rails = rail.source_ports_to(route.to) > 1};
      }
    }
  }
  paths_[0].up = true;
  paths_[0].round_trip = of_first;
}

std::uint16_t Paths::flight() const {
  unsigned remotes = 0;
  for (const Path& path : std::span(paths_).first(size_)) {
    remotes |= path.up ? 1U << path.remote : 0;
  }
  return static_cast<std::uint16_t>(
      std::min<int>(flight_ * std::popcount(remotes), wire::kLargestWindow));
}

Duration Paths::base(std::uint8_t path) const {
  Duration least = kNever;
  for (const Path& other : std::span(paths_).first(size_)) {
    if (other.remote == paths_[path].remote && other.route.rail == paths_[path].route.rail) {
      least = std::min(least, other.round_trip.least_measured());
    }
  }
  return least != kNever ? least : paths_[path].round_trip.least();
}

// The source port varies with the peer's path, so that no one way back carries every ack.
void Paths::note_arrival(std::uint8_t their_path, const Address& from, std::uint8_t rail) {
  answer_route_.to.ip = from.ip;
  answer_route_.rail = rail;
  answer_route_.from_port = rails_[rail].source_port(their_path, {from, paths_[0].route.from_port});
}

// The wait grows with the load as it has so far. But a light load does not show how much of the
// least round trip is itself a wait, so then all of it is taken to grow.
float Paths::Path::cost_ns(std::uint32_t frame_size) const {
  const float least = to_ns(round_trip.least());
  const float load = static_cast<float>(bytes_in_flight + frame_size) / usual_bytes;
  const float doubt = std::min(static_cast<float>(frame_size) / usual_bytes, 1.0F);
  return usual_ns == 0 ? least
                       : least + (load * std::max(usual_ns - least, 0.0F)) +
                             (std::max(load - 1, 0.0F) * doubt * least);
}

Paths::Room Paths::room_on(const Path& path, std::uint32_t frame_size) const {
  const float trusted_bytes = (2 * path.usual_bytes) - static_cast<float>(path.bytes_in_flight);
  const float frames = std::min(
      static_cast<float>(flight_ - path.frames_in_flight),
      kFramesOnTrust + (trusted_bytes / static_cast<float>(std::max(frame_size, kLargeFrame))));
  if (frames < 1) {
    return Room::none;
  }
  return frames < 2 ? Room::last_frame : Room::plenty;
}

Paths::Choice Paths::choose(std::uint32_t frame_size, std::uint32_t frames_in_window,
                            const Scheduler& scheduler) const {
  Choice best{};
  float least_cost = std::numeric_limits<float>::infinity();
  for (std::uint8_t id = 0; id < size_; ++id) {
    const Path& path = paths_[id];
    if (!path.up) {
      continue;
    }
    const Room room = room_on(path, frame_size);
    float cost = path.cost_ns(frame_size) * (id == latest_choice_ ? kStickiness : 1);
    // Waiting for a full path holds up the frames behind this one. Only a part of that counts,
    // since a slow path that is given too much holds up the end of the message.
    if (room == Room::none) {
      const std::uint32_t waiting = frames_in_window - frames_in_flight_;
      cost *= 1 + (kWaitingWeight * static_cast<float>(waiting) /
                   static_cast<float>(path.frames_in_flight));
    }
    // Source ports that share a bottleneck have the same delay whatever their shares.
    if (path.shares_rails) {
      cost *= 1 + (static_cast<float>(path.frames_in_flight) / static_cast<float>(flight_));
    }
    cost = scheduler.batch(path.route.rail).is_stalled() ? kLastResort : cost;
    if (cost < least_cost) {
      least_cost = cost;
      best = {id, room};
    }
  }
  return best;
}

bool Paths::reaches(const Address& address) const {
  return std::ranges::any_of(std::span(paths_).first(size_),
                             [&](const Path& path) { return path.up && path.route.to == address; });
}

void Paths::take_off(const SendFrame& frame) {
  --frames_in_flight_;
  --paths_[frame.path].frames_in_flight;
  paths_[frame.path].bytes_in_flight -= frame.size();
}

void Paths::note_sent(SendFrame& frame, std::uint8_t path, Time now) {
  if (frame.state != SendFrame::State::unsent) {
    take_off(frame);
  }
  add_in_flight(frame, path, now);
}

void Paths::add_in_flight(SendFrame& frame, std::uint8_t path, Time now) {
  Path& taken = paths_[path];
  ++frames_in_flight_;
  ++frames_since_probe_;
  if (taken.frames_in_flight++ == 0) {
    taken.active_at = now;
  }
  frame.path = latest_choice_ = path;
  frame.queued_bytes = taken.bytes_in_flight += frame.size();
  bulk_sent_at_ = frame.size() >= kLargeFrame ? now : bulk_sent_at_;
}

void Paths::note_probe(std::uint8_t path, std::uint32_t counter, std::uint32_t size, Time now) {
  Path& probed = paths_[path];
  frames_since_probe_ = size >= kLargeFrame ? 0 : frames_since_probe_;
  probed.suspected_at = std::min(probed.suspected_at, now);
  if (probed.unanswered_probes == 0 || probed.probe_size != size ||
      now - probed.first_probed_at > kLongestRoundTrip) {
    probed.first_probe_counter = counter;
    probed.first_probed_at = now;
  }
  probed.probed_at = now;
  probed.probe_counter = counter;
  probed.probe_size = size;
  probed.unanswered_probes =
      std::min<std::uint8_t>(probed.unanswered_probes + 1, kMostProbeDoublings);
}

Paths::Need Paths::check(std::uint8_t path, std::uint32_t full_size, Time now) {
  Path& checked = paths_[path];
  const Duration delay = checked.round_trip.probe_delay();
  const bool can_probe =
      !is_spare(path) ||
      frames_since_probe_ >= (checked.probe_size == 0 ? kFramesPerFirstProbe : kFramesPerProbe);
  if (!can_probe &&
      (!checked.up || (checked.suspected_at == kNever && checked.frames_in_flight == 0))) {
    return Need::nothing;
  }
  if (!checked.up) {
    const Duration interval =
        std::min(delay * (1U << checked.unanswered_probes), std::max(delay, kLongestRetry));
    return checked.probe_size == 0 || now - checked.probed_at >= interval ? Need::full_probe
                                                                          : Need::nothing;
  }
  if (checked.suspected_at != kNever) {
    if (confirmed_sent_at_ - checked.suspected_at < delay) {
      return Need::nothing;
    }
    checked.up = false;
    checked.unanswered_probes = 0;
    return Need::resend_its_frames;
  }
  if (checked.frames_in_flight != 0) {
    return now - checked.active_at >= delay ? Need::small_probe : Need::nothing;
  }
  // A path that once looked slow would otherwise never get the frames to show that it is not.
  const float round_trip_ns = std::min(checked.cost_ns(full_size), to_ns(delay));
  const float rest_ns = std::min(kRoundTripsUnused * round_trip_ns, to_ns(kLongestRetry));
  return to_ns(bulk_sent_at_ - checked.active_at) > rest_ns ? Need::full_probe : Need::nothing;
}

Paths::Evidence::Evidence(Paths& paths, const wire::Header& header, Time now)
    : paths_(paths), header_(header), now_(now), latest_(header.echo) {
  note(header.echo_path(), header.echo);
}

void Paths::Evidence::note(std::uint8_t path, std::uint32_t counter) {
  if (!has_heard(path) || wire::before(counters_[path], counter)) {
    counters_[path] = counter;
  }
  heard_ |= 1U << path;
  latest_ = wire::before(latest_, counter) ? counter : latest_;
}

void Paths::Evidence::note_delivered(const SendFrame& frame) {
  Path& path = paths_.paths_[frame.path];
  paths_.take_off(frame);
  // Of a resent frame, only the echo tells which copy arrived.
  if (frame.resends != 0 && frame.counter != header_.echo) {
    return;
  }
  note(frame.path, frame.counter);
  sent_at_[frame.path] = std::max(sent_at_[frame.path], frame.sent_at);
  if (frame.size() >= kLargeFrame) {
    const float gain = path.usual_ns == 0 ? 1 : kGain;
    path.usual_bytes += gain * (static_cast<float>(frame.queued_bytes) - path.usual_bytes);
    path.usual_ns += gain * (to_ns(now_ - frame.sent_at) - path.usual_ns);
  }
}

bool Paths::Path::note_probe_answered(Duration elapsed) {
  unanswered_probes = 0;
  if (probe_size < kLargeFrame) {
    return false;
  }
  if (!up || 2 * to_ns(elapsed) < cost_ns(probe_size)) {
    usual_bytes = static_cast<float>(probe_size);
    usual_ns = to_ns(elapsed);
  }
  return !std::exchange(up, true);
}

Paths::Evidence::Result Paths::Evidence::finish() {
  Result result;
  const std::uint8_t echo_path = header_.echo_path();
  // A path that is longer than the wait between its probes only ever answers earlier ones.
  if (Path& path = paths_.paths_[echo_path];
      path.unanswered_probes != 0 &&
      (header_.echo == path.probe_counter || header_.echo == path.first_probe_counter)) {
    result.probe_sent_at = sent_at_[echo_path] =
        header_.echo == path.probe_counter ? path.probed_at : path.first_probed_at;
    result.path_came_up = path.note_probe_answered(now_ - result.probe_sent_at);
  }
  for (std::uint8_t id = 0; id < paths_.size_; ++id) {
    Path& path = paths_.paths_[id];
    // An echo alone may be an old one, repeated.
    if (sent_at_[id] == Time{}) {
      continue;
    }
    path.active_at = now_;
    path.suspected_at = kNever;
    if (path.up) {
      paths_.confirmed_sent_at_ = std::max(paths_.confirmed_sent_at_, sent_at_[id]);
    }
    if (header_.ack_delay != wire::kAckDelayUnknown) {
      path.round_trip.sample(now_ - sent_at_[id], header_.held(), now_);
    }
  }
  return result;
}

}  // namespace tern::transport
