#include "perf/demo.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "perf/client.hpp"
#include "perf/output.hpp"

namespace tern::perf {
namespace {

struct Row {
  const char* name;
  const char* unit;
  Plan plan;
  Faults faults{};
};

constexpr std::uint64_t kMebibyte = 1U << 20U;
constexpr Faults kBadNetwork{.loss = 0.01, .duplicate = 0.01, .reorder = 0.01, .corrupt = 0.001};

constexpr std::array kRows{
    Row{"32 B half round trip", "us", {.size = 32}},
    Row{"32 B one way",
        "M/s",
        {.test = Test::rate, .size = 32, .window = default_window(Test::rate)}},
    Row{"1 MiB one way",
        "Gb/s",
        {.test = Test::bw, .size = kMebibyte, .window = default_window(Test::bw)}},
    Row{"1 MiB, faults, verified",
        "Gb/s",
        {.test = Test::bw, .verify = 1, .size = kMebibyte, .window = default_window(Test::bw)},
        kBadNetwork},
};

Result run_row(const Row& row, Mode mode) {
  const RingPortPair ports;
  Context client(
      {.link = ports.link(0), .mode = mode, .faults = row.faults, .reads_environment = false});
  Context server(
      {.link = ports.link(1), .mode = mode, .faults = row.faults, .reads_environment = false});
  return run_both_ends(client, server, {.plan = row.plan, .duration = Seconds(0.4)});
}

}  // namespace

void run_demo() {
  fmt::print("Tern over a DPDK ring port pair, with both ends in this process\n\n");
  fmt::print("{:<24} {:<10} {:>14} {:>11} {:>8}\n", "test", "mode", "result", "delivered",
             "resent");
  for (const Row& row : kRows) {
    for (const Mode mode : {Mode::inlined, Mode::dedicated}) {
      const Result result = run_row(row, mode);
      fmt::print("{:<24} {:<10} {:>9.2f} {:<4} {:>11} {:>8}\n", row.name, to_string(mode),
                 headline(row.plan.test, row.plan.size, result), row.unit, result.delivered,
                 result.retransmits);
      std::ignore = std::fflush(stdout);
      require_intact(result);
    }
  }
  fmt::print("\nFaults, each way: 1% of frames lost, 1% repeated, 1% reordered, 0.1% damaged.\n");
}

}  // namespace tern::perf
