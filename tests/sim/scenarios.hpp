// Experiments on a fabric of 100 Gb/s links, 10 us across and back, with default settings.
// Shares of a link count payload only, so headers leave at most 0.918.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sim/flows.hpp"

namespace tern::sim {

/// A figure against time, for a plot.
struct Point {
  Time time;
  double value;
};
using Series = std::vector<Point>;

struct OneFlow {
  double loss = 0;
  /// The share of frames that are late, by up to a round trip.
  double reorder = 0;
  std::uint64_t messages = 200;
  std::uint64_t seed = 1;

  struct Result {
    double share_of_link;
    /// Of the data frames.
    double needless_resends;
  };
  [[nodiscard]] Result run() const;
};

/// Every sender starts at once, with no connection yet.
struct Incast {
  std::size_t senders = 64;
  /// From each.
  std::uint64_t messages = 4;
  std::size_t bytes = std::size_t{1} << 20U;
  Flows::Service service = Flows::Service::tagged;
  bool ecn = true;
  std::uint64_t seed = 1;

  struct Result {
    double share_of_link;
    double dropped;
    /// Jain's index of the senders' rates, each taken over its own time to finish.
    double fairness;
    /// Of 32-byte calls from one more host to the receiver, one at a time from start to end.
    Duration call_p99;
    /// At the receiver's port.
    Series queue_bytes;
  };
  [[nodiscard]] Result run() const;
};

/// Eight hosts on one leaf send to eight on another, over eight spines.
struct Permutation {
  /// Of the first spine's rate.
  double slow_share = 1;
  Duration duration = std::chrono::milliseconds(60);
  bool ecn = true;
  std::uint64_t seed = 1;

  struct Result {
    double share_of_paths;
    Series over_time;
  };
  [[nodiscard]] Result run() const;
};

/// One flow at 10 Gb/s with a round trip of 10 ms, from its handshake on.
struct LongPath {
  Duration duration = std::chrono::seconds(10);
  /// Above 10, the queue builds in a switch and not at the sender.
  double sender_gbit_per_s = 10;

  struct Result {
    double share_of_link;
    double dropped;
    Series over_time;
  };
  [[nodiscard]] Result run() const;
};

/// Each endpoint sends every other a message, mostly short, and then all close. Throws
/// std::runtime_error if one is wrong or never completes.
struct AllToAll {
  std::size_t endpoints = 1024;
  double loss = 0.01;

  struct Result {
    Duration took;
    std::uint64_t messages;
    std::uint64_t resends;
    /// Pooled objects and mbufs that had not come back at the end.
    std::size_t buffers_out;
  };
  [[nodiscard]] Result run() const;
};

}  // namespace tern::sim
