// Workers and their peers.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lcore/monitor/subjects.hpp"
#include "proto/messaging/peer_report.hpp"

namespace tern::lcore {
namespace {

using link::Readiness;
using State = transport::Connection::State;

// So that a pause stays short, however many there are.
constexpr std::size_t kPeersInAPause = 32;

constexpr std::array kLimits{"application", "window", "credit",   "congestion",
                             "pool",        "link",   "receiver", "engine"};

struct PeerLook {
  messaging::PeerReport report;
  Readiness readiness;
};

const char* state_of(const PeerLook& look) {
  constexpr std::array kStates{"ended", "handshake", "connected", "closing"};
  constexpr std::array kWaits{"no_route", "neighbour"};
  return look.readiness != Readiness::ready
             ? kWaits.at(static_cast<std::size_t>(look.readiness))
             : kStates.at(std::to_underlying(look.report.connection.state));
}

std::uint64_t count_of(Duration time) {
  return time != kNever ? static_cast<std::uint64_t>(std::max(time, Duration{0}).count()) : 0;
}

std::vector<Field> describe_peer(const Site::View& site, std::uint16_t port, const PeerLook& look) {
  const transport::Connection::Report& of = look.report.connection;
  const Duration least = of.round_trip.least_measured();
  return {{"worker", to_string(site.address(port))},
          {"peer", to_string(of.route.to)},
          {"state", state_of(look)},
          {"limit", kLimits.at(static_cast<std::size_t>(of.limit))},
          {"frames_sent_total", of.tally.sent},
          {"retransmits_total", of.tally.resent},
          {"frames_received_total", of.tally.received},
          {"frames_skipped_total", of.tally.skipped},
          {"frames_late_total", of.tally.late},
          {"rtt_ns",
           of.tally.received != 0 || least != kNever ? count_of(of.round_trip.smoothed()) : 0},
          {"least_rtt_ns", count_of(least)},
          {"silent_ns", count_of(of.silence)},
          {"in_flight", of.in_flight},
          {"window", of.window},
          {"credit_bytes", look.report.credit_bytes},
          {"eager_bytes_held", look.report.bytes_held},
          {"frame_bytes", of.mtu.size()},
          {"agreed_frame_bytes", of.mtu.ceiling()},
          {"probing_frame_bytes", of.mtu.trial()},
          {"rail", of.route.rail},
          {"paths_up", of.paths_up},
          {"cause", std::string(of.state == State::idle ? to_string(look.report.ended_by) : "")}};
}

void look_at_peers(const Site::Seat& seat, std::uint32_t first, std::size_t most,
                   std::vector<PeerLook>& looks) {
  const messaging::PeerStates& peers = seat.endpoint->peers();
  for (std::size_t slot = first; slot < std::min(peers.size(), first + most); ++slot) {
    const messaging::PeerReport report(peers[slot]);
    looks.push_back({report, report.connection.state == State::connecting
                                 ? seat.station->engine().readiness(report.connection.route)
                                 : Readiness::ready});
  }
}

}  // namespace

void add_workers(const Site::View& site, Page& page) {
  for (const auto& [port, seat] : site.seats) {
    if (!page.wants(port)) {
      continue;
    }
    messaging::Endpoint& endpoint = *seat->endpoint;
    const auto [counters, connections, reports] = peek(*seat->station, [&] {
      return std::tuple(endpoint.counters(), endpoint.connections(), endpoint.reports_ready());
    });
    const auto engine = std::ranges::find(site.stations, seat->station) - site.stations.begin();
    std::vector<Field> fields{{"worker", to_string(site.address(port))},
                              {"engine", std::to_string(engine)},
                              {"connections", connections},
                              {"unpolled", reports},
                              {"eager_bytes_held", counters.eager_bytes_held}};
    for (const CounterField& field : counter_fields()) {
      if (!is_of_link(field) && field.value != &Counters::eager_bytes_held &&
          field.value != &Counters::mbufs_in_use) {
        fields.push_back({fmt::format("{}_total", field.name), counters.*field.value});
      }
    }
    page.add(port, 0, fields);
  }
}

void add_peers(const Site::View& site, Page& page) {
  std::vector<PeerLook> looks;
  looks.reserve(kPeersInAPause);
  for (const auto& [port, seat] : site.seats) {
    const Site::Seat& of_port = *seat;
    for (std::optional<std::uint32_t> next = page.first_wanted(port); next;) {
      std::uint32_t slot = *next;
      looks.clear();
      peek(*of_port.station,
           [&] { look_at_peers(of_port, slot, std::min(kPeersInAPause, page.room()), looks); });
      for (const PeerLook& look : looks) {
        page.add(port, slot++, describe_peer(site, port, look));
      }
      next = looks.size() == kPeersInAPause ? std::optional(slot) : std::nullopt;
    }
  }
}

}  // namespace tern::lcore
