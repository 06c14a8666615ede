#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include <tern/eal.hpp>

#include "sim/random_run.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Runs the production protocol over random bad networks, in virtual time.",
               "tern-sim");
  std::uint64_t first = 1;
  std::uint64_t count = 100'000;
  app.add_option("--first", first, "The first seed")->capture_default_str();
  app.add_option("--seeds", count, "How many seeds")->capture_default_str();
  const CLI::Option* replay = app.add_option("--replay", first, "Run one seed, and describe it");
  CLI11_PARSE(app, argc, argv);

  const tern::Eal eal;
  count = *replay ? 1 : count;
  std::uint64_t failed = 0;
  for (std::uint64_t seed = first; seed != first + count; ++seed) {
    const tern::sim::Outcome outcome = tern::sim::run_seed(seed);
    if (!outcome.failure.empty()) {
      ++failed;
      fmt::print("{}; see `tern-sim --replay {}`\n", outcome.failure, seed);
    }
    if (*replay) {
      fmt::print("{}\nended at {} ns\n", outcome.setting, outcome.duration.count());
      for (const tern::CounterField& field : tern::counter_fields()) {
        fmt::print("{:>28} {}\n", field.name, outcome.counters.*field.value);
      }
    }
  }
  fmt::print("{} passed, {} failed\n", count - failed, failed);
  return failed == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
