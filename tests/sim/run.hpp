#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "sim/world.hpp"

namespace tern::sim {

struct CheckFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check(bool holds, const char* what) {
  if (!holds) {
    throw CheckFailed(what);
  }
}

/// What every random run has: a network and nodes that the seed picks, and a timeline.
class Run {
 public:
  Run(std::uint64_t seed, const test::Buffer& script);

  /// Three nodes on a sound network, where some peer is going to lie.
  struct Calm {
    std::size_t rails = 1;
    bool has_secret = false;
  };
  explicit Run(const Calm& calm);

  [[nodiscard]] std::size_t any_node() { return dice.between(0, nodes.size() - 1); }
  [[nodiscard]] messaging::Endpoint& endpoint(std::size_t node) { return *nodes[node]->endpoint; }
  /// kAnyPeer while an earlier connection is being closed.
  Peer connect(std::size_t from, std::size_t to);
  [[nodiscard]] std::size_t node_of(std::size_t at, Peer peer);
  /// Often near one of the protocol's thresholds.
  std::size_t choose_size(std::size_t largest);

  void after(Duration delay, std::function<void()> action) {
    actions_.emplace(world.now() + delay, std::move(action));
  }

  /// Runs until every action has been taken and `done` holds. It calls `collect` after each step.
  void play(const std::function<bool()>& done, const char* failure);
  void play_for(Duration duration);
  /// Once every endpoint has closed.
  void check_nothing_is_left();

  World world;
  Dice& dice;
  std::vector<Node*> nodes;
  /// Operations are posted within this time.
  Duration span{};
  /// Whether operations and connections are to be ended at random.
  bool disrupted = false;
  bool has_liar = false;
  std::function<void()> collect;
  std::string setting;

 private:
  void choose_network();
  void choose_rails();
  void choose_nodes();
  void choose_pauses();

  [[nodiscard]] std::uint16_t sealing_cost() const { return has_secret_ ? wire::kSealingCost : 0; }

  bool has_secret_ = false;
  std::size_t most_rails_ = 1;
  Time heals_at_{};
  std::multimap<Time, std::function<void()>> actions_;
};

/// The two kinds of traffic. They throw CheckFailed.
void play_tagged_traffic(Run& run);
void play_service_traffic(Run& run);

}  // namespace tern::sim
