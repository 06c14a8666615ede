#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <fstream>
#include <string>

#include <tern/eal.hpp>

#include "sim/crowd.hpp"
#include "sim/scenarios.hpp"

namespace tern::sim {
namespace {

double in_ms(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

class Report {
 public:
  explicit Report(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void row(std::string_view what, std::string_view figure, std::string_view target, bool met) {
    fmt::print("| {} | {} | {}{} |\n", what, figure, target, met ? "" : ": **missed**");
    std::ignore = std::fflush(stdout);
    all_met_ &= met;
  }
  void at_least(std::string_view what, double share, double target) {
    row(what, fmt::format("{:.1f}%", 100 * share), fmt::format("{:g}%", 100 * target),
        share >= target);
  }
  void under(std::string_view what, double share, double target) {
    row(what, fmt::format("{:.2f}%", 100 * share), fmt::format("under {:g}%", 100 * target),
        share < target);
  }

  void save(const std::string& name, std::span<const std::pair<double, double>> points) const {
    if (folder_.empty()) {
      return;
    }
    std::ofstream file(folder_ / (name + ".dat"));
    for (const auto& [x, y] : points) {
      file << x << ' ' << y << '\n';
    }
    if (!file.flush()) {
      throw std::runtime_error("cannot write to " + folder_.string());
    }
  }
  void save(const std::string& name, const Series& series) const {
    std::vector<std::pair<double, double>> points;
    for (const Point& point : series) {
      points.emplace_back(in_ms(point.time), point.value);
    }
    save(name, points);
  }

  [[nodiscard]] bool all_met() const { return all_met_; }

 private:
  std::filesystem::path folder_;
  bool all_met_ = true;
};

void report_one_flow(Report& report) {
  const double lossless = OneFlow{}.run().share_of_link;
  std::vector<std::pair<double, double>> curve;
  for (const auto& [loss, target] : {std::pair{0.001, 0.99},
                                     {0.003, 0},
                                     {0.01, 0.96},
                                     {0.02, 0},
                                     {0.05, 0.88},
                                     {0.1, 0},
                                     {0.2, 0}}) {
    curve.emplace_back(loss, OneFlow{.loss = loss}.run().share_of_link / lossless);
    if (target != 0) {
      report.at_least(fmt::format("One flow, {:g}% loss each way: of lossless goodput", 100 * loss),
                      curve.back().second, target);
    }
  }
  report.save("loss", curve);
  double needless = 0;
  for (const double share : {0.01, 0.1, 0.5, 1.0}) {
    needless = std::max(needless, OneFlow{.reorder = share}.run().needless_resends);
  }
  report.under("1% to all of the frames late by up to a round trip: needless resends, at worst",
               needless, 0.01);
}

void report_incast(Report& report, Incast incast) {
  for (const bool ecn : {true, false}) {
    incast.ecn = ecn;
    const Incast::Result result = incast.run();
    const std::string name = fmt::format("{}-to-1 incast{}", incast.senders, ecn ? "" : ", no ECN");
    report.row(name + ": of the link, dropped, Jain index",
               fmt::format("{:.1f}%, {:.2f}%, {:.3f}", 100 * result.share_of_link,
                           100 * result.dropped, result.fairness),
               "90%, under 1%, 0.95",
               result.share_of_link >= 0.9 && result.dropped < 0.01 && result.fairness >= 0.95);
    if (incast.senders == Incast{}.senders) {
      report.row("32 B calls through its port: p99 round trip",
                 fmt::format("{:.0f} µs", 1000 * in_ms(result.call_p99)), "under 50 µs",
                 result.call_p99 < 50us);
    }
    report.save(fmt::format("incast-{}{}", incast.senders, ecn ? "" : "-no-ecn"),
                result.queue_bytes);
  }
}

void report_fabric(Report& report) {
  report_one_flow(report);
  report_incast(report, {});
  report_incast(report, {.senders = 1000, .messages = 1});
  for (const bool one_slow : {false, true}) {
    const Permutation::Result result = Permutation{.slow_share = one_slow ? 0.1 : 1}.run();
    report.at_least(fmt::format("A permutation over 8 paths, {}: of what they carry",
                                one_slow ? "one at a tenth" : "all equal"),
                    result.share_of_paths, 0.9);
    report.save(one_slow ? "paths-one-slow" : "paths-equal", result.over_time);
  }
  const AllToAll::Result all = AllToAll{}.run();
  report.row("1,024 endpoints, all to all, 1% loss",
             fmt::format("{} messages in {:.0f} ms, {} buffers out", all.messages, in_ms(all.took),
                         all.buffers_out),
             "completes, none out", all.buffers_out == 0);
  const LongPath::Result far = LongPath{}.run();
  report.at_least("A 10 ms round trip at 10 Gb/s: of the link", far.share_of_link, 0.9);
  report.save("long-path", far.over_time);
}

// In short turns, since the machine's speed drifts, and for two rounds of keepalives.
void report_idle_peers(Report& report) {
  Crowd crowd(100'000);
  Crowd alone(0);
  report.row("100,000 idle peers: memory for each",
             fmt::format("{:.0f} B", crowd.bytes_per_idle_peer()), "1024 B at most",
             crowd.bytes_per_idle_peer() <= 1024);
  for (const std::size_t burst : {1U, 256U}) {
    double with = 0;
    double without = 0;
    for (int turn = 0; turn < 500; ++turn) {
      with += static_cast<double>(crowd.exchange(burst, 10ms));
      without += static_cast<double>(alone.exchange(burst, 10ms));
    }
    report.under(fmt::format("An active peer's rate lost to them, {} at a time", burst),
                 1 - (with / without), 0.05);
  }
}

}  // namespace
}  // namespace tern::sim

int main(int argc, char** argv) try {
  CLI::App app(
      "Runs the production protocol on a simulated fabric, and prints a table of figures. "
      "The status is 1 if one misses its target.",
      "tern-fabric");
  std::string folder;
  app.add_option("--data", folder, "Where to write the points of the plots")
      ->check(CLI::ExistingDirectory);
  bool idle = false;
  app.add_flag("--idle-peers", idle, "Instead, time what idle peers cost on this machine");
  CLI11_PARSE(app, argc, argv);

  const tern::Eal eal;
  tern::sim::Report report(folder);
  fmt::print("| Case | Tern | Target |\n|---|---|---|\n");
  idle ? report_idle_peers(report) : report_fabric(report);
  return report.all_met() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
