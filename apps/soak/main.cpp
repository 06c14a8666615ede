#include <CLI/CLI.hpp>
#include <cmath>
#include <stdexcept>

#include "common/tool.hpp"
#include "soak/supervisor.hpp"

namespace tern::soak {
namespace {

constexpr Faults kUsualFaults{.loss = 0.01, .duplicate = 0.01, .reorder = 0.01, .corrupt = 0.002};
constexpr Duration kUsualPeerTimeout = 500ms;

int run(int argc, char** argv) {
  apps::Tool tool({.faults = kUsualFaults, .settings = {.peer_timeout = kUsualPeerTimeout}});
  CLI::App app(
      "Runs every service between processes on 127.0.0.1 while it kills and stops them, and checks "
      "all that happens. Frame faults are on, and peer_timeout is 500ms, unless you say otherwise.",
      "tern-soak");
  Plan plan;
  double seconds = 30;
  bool json = false;
  app.add_option("--seconds", seconds, "How long to run before the last checks")
      ->capture_default_str()
      ->check(CLI::Range(0.1, 86400.0));
  app.add_option("--processes", plan.processes, "Worker processes")
      ->capture_default_str()
      ->check(CLI::Range(2U, kMostProcesses));
  app.add_option("--seed", plan.seed, "Chooses the kills, stops, frame faults and payloads")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_flag("--json", json, "Print one JSON object");
  tool.add_link_options(app);
  app.remove_option(app.get_option("--link"));
  app.remove_option(app.get_option("--port"));

  return tool.run(app, argc, argv, [&] {
    if (std::isnan(seconds)) {
      apps::usage_error("--seconds: not a number");
    }
    plan.length = Seconds(seconds);
    plan.config = tool.config();
    plan.config.link = Config().link;
    if (plan.config.settings.max_peers < plan.processes - 1) {
      apps::usage_error("max_peers must be at least --processes less one");
    }
    const auto board = Board::make();
    const Outcome outcome = supervise(plan, *board, [&] { tool.start_eal(); });
    print_report(plan, *board, outcome, json);
    if (!outcome.failure.empty()) {
      throw std::runtime_error(outcome.failure);
    }
  });
}

}  // namespace
}  // namespace tern::soak

int main(int argc, char** argv) try {
  return tern::soak::run(argc, argv);
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
