#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fuzz/targets.hpp"
#include "sim/driver.hpp"

namespace tern::fuzz {

/// Uses every service on nodes 0 and 1 as the input says, and believes nothing that they receive.
/// Node 2 is an honest bystander.
class Application {
 public:
  static constexpr HandlerId kHandler = 1;

  Application(sim::Run& run, Input& input);

  /// Starts one operation.
  void act(std::size_t node);
  void wait();
  /// Checks that the bystander can still use node 1, that every operation ends, and that nothing
  /// has leaked or been written without the right.
  void finish();

  /// Two for each node. The second of them is read-only.
  std::vector<Key> keys;

 private:
  void handle(std::size_t node, const messaging::Notice& arrival);
  void start(std::size_t node, const messaging::Command& command, bool sends, bool receives);
  void start_send(std::size_t node, Peer peer);
  void start_other(std::size_t node, Peer peer);

  sim::Run& run_;
  Input& input_;
  sim::Driver driver_;
  std::vector<test::Buffer> regions_;
  bool closing_ = false;
};

}  // namespace tern::fuzz
