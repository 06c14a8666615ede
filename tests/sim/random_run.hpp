#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <tern/counters.hpp>

#include "sim/network.hpp"

namespace tern::sim {

struct Outcome {
  /// The first check that failed; empty if none did.
  std::string failure{};
  /// What the seed chose.
  std::string setting;
  /// Of all nodes together.
  Counters counters{};
  Time duration{};
};

/// The seed picks a network, the nodes' settings and their traffic. The network heals at some
/// point; then everything must complete, exactly once, in order and intact, and every buffer must
/// return. Odd seeds send plain tagged messages, and even ones use every service. In one run in
/// four, operations and connections are also ended at random.
///
/// `tap` is there to show that the checks can fail. `script` is for the Dice.
Outcome run_seed(std::uint64_t seed, const std::function<bool(Packet&)>& tap = {},
                 const test::Buffer& script = {});

}  // namespace tern::sim
