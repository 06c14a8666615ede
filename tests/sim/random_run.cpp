#include "sim/random_run.hpp"

#include "sim/run.hpp"

namespace tern::sim {

Outcome run_seed(std::uint64_t seed, const std::function<bool(Packet&)>& tap,
                 const test::Buffer& script) {
  Run run(seed, script);
  run.world.network.tap = tap;
  Outcome outcome{.setting = run.setting};
  try {
    seed % 2 == 0 ? play_service_traffic(run) : play_tagged_traffic(run);
    run.check_nothing_is_left();
  } catch (const CheckFailed& failed) {
    outcome.failure = failed.what();
  }
  for (const Node* node : run.nodes) {
    const Counters counters = node->counters();
    for (const CounterField& field : counter_fields()) {
      outcome.counters.*field.value += counters.*field.value;
    }
  }
  outcome.duration = run.world.now();
  return outcome;
}

}  // namespace tern::sim
