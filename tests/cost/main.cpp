// Runs one of tern-perf's tests with both ends on one thread, so that nothing spins, for
// scripts/count-instructions.
#include <fmt/core.h>
#include <valgrind/callgrind.h>

#include <deque>
#include <ranges>

#include "common/tool.hpp"
#include "perf/flow.hpp"
#include "perf/options.hpp"
#include "perf/server.hpp"

// Slows Tern's clock until no timer runs, however slow the machine is. So nothing may be lost: with
// --nat, only 64 hellos can wait for ARP.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" std::uint64_t __real_rte_get_tsc_hz();
extern "C" std::uint64_t __wrap_rte_get_tsc_hz() {
  return __real_rte_get_tsc_hz() * 1'000'000;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)

namespace tern::perf {
namespace {

constexpr std::uint64_t kMostMessages = 8'000;
constexpr std::uint64_t kMostBytes = 16U << 20U;

class Bench {
 public:
  explicit Bench(Trial trial) {
    trial.link = ports_.link(0);
    for (std::size_t i = 0; i < trial.peers; ++i) {
      flows_.emplace_back(client_, 0, server_.worker().address(), trial);
      settle();
    }
  }
  ~Bench() {
    for (Flow& flow : flows_) {
      flow.stop_early();
    }
    settle();
  }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  void start() {
    for (Flow& flow : flows_) {
      flow.run_until(Clock::time_point::max(), round_trips_);
    }
  }

  /// Returns how many were sent, which may be a few more.
  std::uint64_t send(std::uint64_t messages) {
    const std::uint64_t before = flows_.front().sent();
    while ((flows_.front().sent() - before) * flows_.size() < messages) {
      step();
    }
    return (flows_.front().sent() - before) * flows_.size();
  }

 private:
  static Config config_of(std::string link) {
    Config config{.link = std::move(link), .mode = Mode::inlined, .reads_environment = false};
    config.settings.caretaker_tick = std::chrono::seconds(1);
    // Valgrind has little address space for a crowd of workers.
    config.settings.eager_budget = 16U << 20U;
    return config;
  }

  void step() {
    server_.step();
    for (Flow& flow : flows_) {
      flow.step(false);
    }
  }
  void settle() {
    while (std::ranges::any_of(flows_, &Flow::is_waiting)) {
      step();
    }
  }

  RingPortPair ports_;
  Context client_{config_of(ports_.link(0))};
  Context serving_{config_of(ports_.link(1))};
  Server server_{serving_, 0, nullptr};
  Histogram round_trips_;
  std::deque<Flow> flows_;
};

// `line` is "lat" or "rate", and tern-perf's options.
void count(const std::string& line) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(line, ' ') | std::views::drop(1)) {
    words.emplace_back(word.begin(), word.end());
  }
  const Test test = line.starts_with("lat") ? Test::lat : Test::rate;
  const Trial trial = TrialOptions().parse(test, words, {}).value_or(Trial{});
  const std::uint64_t messages = std::min(kMostMessages, kMostBytes / (trial.plan.size + 1));
  Bench bench(trial);
  bench.start();
  bench.send(messages);
  CALLGRIND_TOGGLE_COLLECT;
  const std::uint64_t sent = bench.send(messages);
  CALLGRIND_TOGGLE_COLLECT;
  CALLGRIND_DUMP_STATS;
  fmt::print("{}\n", sent);
}

}  // namespace
}  // namespace tern::perf

int main(int argc, char** argv) try {
  const tern::Eal eal;
  CALLGRIND_START_INSTRUMENTATION;
  for (const char* line : std::span(argv, static_cast<std::size_t>(argc)).subspan(1)) {
    tern::perf::count(line);
  }
  return 0;
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
