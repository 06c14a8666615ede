#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sim/world.hpp"

namespace tern::sim {

/// Hosts on a fabric, and traffic between them that is timed.
class Flows {
 public:
  enum class Service : std::uint8_t { tagged, get, call };

  struct Flow {
    std::size_t from;
    std::size_t to;
    std::uint64_t messages = UINT64_MAX;
    std::size_t bytes = std::size_t{1} << 20U;
    /// Messages under way at once.
    std::uint64_t window = 4;
    Service service = Service::tagged;

    std::uint64_t posted = 0;
    std::uint64_t received = 0;
    Time finished_at = kNever;
    Time posted_at{};
    Peer peer{};
    Key key{};
  };

  /// Every place on the fabric gets a host.
  Flows(const Fabric::Shape& shape, const Settings& settings, std::uint64_t seed);

  /// A flow of calls has one under way at a time.
  void add(const Flow& flow);

  /// Runs until every flow that has a number of messages is done, or for `limit`. Throws
  /// std::runtime_error if an operation fails.
  bool run(Duration limit);

  [[nodiscard]] const std::vector<Flow>& all() const { return flows_; }
  [[nodiscard]] const std::vector<Duration>& call_times() const { return call_times_; }
  /// The payload of the messages that have been received.
  [[nodiscard]] double bits_received() const;
  /// Of all hosts together.
  [[nodiscard]] Counters counters();
  [[nodiscard]] Fabric& fabric();

  World world;

 private:
  void post(std::size_t index);
  void post_receive(std::size_t index);
  void note_received(std::size_t index);
  void program(std::size_t host);

  std::size_t hosts_;
  std::vector<Flow> flows_;
  std::size_t unfinished_ = 0;
  std::vector<Duration> call_times_;
  test::Buffer source_;
  test::Buffer sink_;
};

}  // namespace tern::sim
