#include "soak/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/tool.hpp"

namespace tern::soak {
namespace {

using Json = nlohmann::ordered_json;

double mebibytes(std::uint64_t bytes) {
  return static_cast<double>(bytes) / (1U << 20U);
}

void print_json(const Plan& plan, const Board& board, const Outcome& outcome) {
  Json json{{"ok", outcome.failure.empty()},
            {"seconds", outcome.elapsed.count()},
            {"processes", plan.processes},
            {"seed", plan.seed}};
  for (std::size_t i = 0; i < kTotalNames.size(); ++i) {
    json[kTotalNames.at(i)] = board.totals.at(i).load();
  }
  json["resident_bytes_at_start"] = outcome.resident_at_start;
  json["resident_bytes_at_end"] = outcome.resident_at_end;
  fmt::print("{}\n", json.dump());
}

void print_text(const Plan& plan, const Board& board, const Outcome& outcome) {
  using enum Total;
  fmt::print("{} processes, {:.1f} s, seed {}\n", plan.processes, outcome.elapsed.count(),
             plan.seed);
  fmt::print("moved:   {} messages, {:.1f} MiB; {} operations failed with their peer\n",
             board[messages], mebibytes(board[bytes]), board[failed_operations]);
  fmt::print("faults:  {} kills, {} short stops, {} long stops, {} unplanned stalls\n",
             board[kills], board[short_stops], board[long_stops], board[stalls]);
  fmt::print("frames:  {} lost, {} duplicated, {} reordered, {} corrupted; {} resent\n",
             board[frames_lost], board[frames_duplicated], board[frames_reordered],
             board[frames_corrupted], board[retransmits]);
  fmt::print("events:  {} connected, {} down, {} restarted\n", board[connected_events],
             board[down_events], board[restarted_events]);
  if (outcome.resident_at_end != 0) {
    fmt::print("memory:  {:.1f} MiB resident at the start, {:.1f} MiB at the end\n",
               mebibytes(outcome.resident_at_start), mebibytes(outcome.resident_at_end));
  }
  if (outcome.failure.empty()) {
    fmt::print("every check held\n");
  }
}

}  // namespace

void print_progress(const Board& board, Seconds elapsed, std::uint64_t resident) {
  using enum Total;
  apps::tell(
      fmt::format("{:.0f} s: {} messages, {:.0f} MiB, {} kills, {} stops, {:.1f} MiB resident\n",
                  elapsed.count(), board[messages], mebibytes(board[bytes]), board[kills],
                  board[short_stops] + board[long_stops], mebibytes(resident)));
}

void print_report(const Plan& plan, const Board& board, const Outcome& outcome, bool as_json) {
  (as_json ? print_json : print_text)(plan, board, outcome);
}

}  // namespace tern::soak
