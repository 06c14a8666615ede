#pragma once

#include <cstdint>
#include <string>

#include "soak/board.hpp"

namespace tern::soak {

struct Outcome {
  Seconds elapsed{};
  /// The survivor's, at rest; 0 if the run did not get that far.
  std::uint64_t resident_at_start = 0;
  std::uint64_t resident_at_end = 0;
  /// Empty if the run went its whole length and every check held.
  std::string failure;
};

/// One line, to stderr.
void print_progress(const Board& board, Seconds elapsed, std::uint64_t resident);
void print_report(const Plan& plan, const Board& board, const Outcome& outcome, bool as_json);

}  // namespace tern::soak
