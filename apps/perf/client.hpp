#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/watch.hpp"
#include "perf/bare_link.hpp"
#include "perf/histogram.hpp"
#include "perf/plan.hpp"

namespace tern::perf {

struct Trial {
  Plan plan;
  Seconds duration{1};
  /// Client workers, each with a window of its own.
  std::size_t peers = 1;
  /// The client's, for a Nat if the plan has aliases.
  std::string link{};
  std::uint16_t port = 0;
  bool zero_copy = false;
  /// Messages a second from all peers together, or 0 for as many as the window allows.
  double load = 0;
  /// Another trial follows, unless this one is interrupted.
  bool has_sequel = false;
  std::stop_token interruption{};
  /// With one, the trial shows its progress.
  apps::Watch* watch = nullptr;
};

struct Result {
  /// These four leave out the warm-up.
  Histogram round_trips;
  std::uint64_t messages = 0;
  std::uint64_t side_stream_bytes = 0;
  Seconds elapsed{0};

  std::uint64_t sent = 0;
  std::uint64_t delivered = 0;
  std::uint64_t corrupt = 0;
  std::uint64_t retransmits = 0;
  bool interrupted = false;
  /// Of the first client worker.
  Counters counters;

  /// With a bare link: the headline figure of each round, and the baselines around them.
  std::vector<double> rounds;
  std::vector<BareLink::Baseline> baselines;
};

/// The median half round trip in microseconds, millions of messages a second, or Gb/s.
inline double headline(Test test, std::uint64_t size, const Result& result) {
  if (test == Test::lat) {
    return result.round_trips.quantile(0.5);
  }
  const double per_second = static_cast<double>(result.messages) / result.elapsed.count();
  return test == Test::rate ? per_second / 1e6 : per_second * static_cast<double>(size) * 8 / 1e9;
}

/// Runs a trial against a server elsewhere. `bare` may be null.
Result run_client(Context& context, const Address& server, const Trial& trial, BareLink* bare);

/// Runs a trial against a server in this process. Inline, the server gets a thread; with dedicated
/// engines this thread plays both applications, so that two CPUs are enough.
Result run_both_ends(Context& client, Context& server, const Trial& trial);

}  // namespace tern::perf
