#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "soak/board.hpp"

namespace tern::soak {

/// One life of one process, as the board knows it.
class Self {
 public:
  /// Announces the new life, before its worker opens.
  Self(const Plan& of_plan, Board& on_board, unsigned at_index);

  /// Shows that the process is running, and owns up to any time that it was not.
  void beat();
  /// Time spent running.
  [[nodiscard]] Duration age() const { return age_; }
  /// Whether a process has not run for so long that a peer may give up on it before it is back.
  [[nodiscard]] bool is_absent(const Seat& other) const;

  const Plan& plan;
  Board& board;
  const unsigned index;
  Seat& seat;
  const std::uint32_t life;
  /// Every seat's life when this one began.
  std::array<std::uint32_t, kMostProcesses> first_lives{};

 private:
  [[nodiscard]] Duration longest_gap() const { return plan.peer_timeout() / 2; }

  Duration age_{};
  std::uint64_t stops_ = 0;
};

/// Ends the process, with a cause for the supervisor. Unlike a throw, it works in a callback.
[[noreturn]] void fail(Seat& seat, const std::string& cause);

}  // namespace tern::soak
