#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "lcore/engine.hpp"
#include "sim/dice.hpp"
#include "sim/network.hpp"

namespace tern::sim {

/// Limits small enough to set up quickly.
transport::Options small_options();

/// Those of one of two secrets.
const wire::RootKeys* keys_of_secret(bool other = false);

/// A host with the production engine and one endpoint.
struct Node {
  std::vector<SimLink*> links;
  SimLink& link = *links.front();
  std::unique_ptr<lcore::Engine> engine{};
  /// Null once the process has exited.
  messaging::Endpoint* endpoint = nullptr;
  /// Until then the process does not run.
  Time stopped_until{};
  /// Everything that has completed, until the test clears it.
  std::vector<Completion> completions{};
  std::vector<messaging::Notice> notices{};

  [[nodiscard]] Address address() const { return {link.shape().address.ip, kDefaultPort}; }
  [[nodiscard]] Counters counters() const { return engine->counters(*endpoint); }
};

/// Nodes and a network, with a clock that jumps from one event to the next.
class World {
 public:
  static constexpr unsigned kMbufs = 4095;

  explicit World(std::uint64_t seed, const test::Buffer& script = {});

  Node& add_node(const transport::Options& options = small_options(),
                 std::uint16_t max_frame = 1472, std::size_t rails = 1);
  /// The node's process ends without a word; start() puts a new one in its place.
  static void kill(Node& node);
  void start(Node& node, transport::Options options = small_options());

  /// Runs until `done` holds, and returns true, or until `limit` has passed.
  bool run_until(const std::function<bool()>& done, Duration limit);
  void run_for(Duration duration);

  /// For many nodes, on which the test acts only in `program`. That runs once for each node at the
  /// start, and after each of its turns.
  bool run_programs(const std::function<void(std::size_t node)>& program,
                    const std::function<bool()>& done, Duration limit);

  [[nodiscard]] Node& node(std::size_t index) { return nodes_[index]; }
  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] static const mem::MbufPool& pool();
  [[nodiscard]] static std::size_t mbufs_in_use();

  Dice dice;
  Network network;

 private:
  [[nodiscard]] Time next_event(const Node& node) const;
  void turn(Node& node) const;

  Time now_{};
  std::deque<Node> nodes_;
};

}  // namespace tern::sim
