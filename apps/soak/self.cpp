#include "soak/self.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace tern::soak {

Self::Self(const Plan& of_plan, Board& on_board, unsigned at_index)
    : plan(of_plan),
      board(on_board),
      index(at_index),
      seat(board.seats.at(index)),
      life(++seat.life) {
  seat.key = Key{};
  ++seat.absences;
  std::ranges::transform(board.seats, first_lives.begin(),
                         [](const Seat& other) { return other.life.load(); });
}

void Self::beat() {
  const Clock::time_point now = Clock::now();
  const Duration gap = now - seat.heartbeat.load();
  const std::uint64_t stops = seat.stops;
  const bool was_stopped = std::exchange(stops_, stops) != stops;
  if (gap > longest_gap()) {
    // Before the heartbeat, so that a peer always sees one or the other.
    ++seat.absences;
    board.add(Total::stalls, was_stopped || age_ == 0s ? 0 : 1);
  }
  seat.heartbeat = now;
  age_ += std::min(gap, longest_gap());
}

bool Self::is_absent(const Seat& other) const {
  const Clock::time_point heartbeat = other.heartbeat;
  return Clock::now() - heartbeat > longest_gap();
}

void fail(Seat& seat, const std::string& cause) {
  cause.copy(seat.failure.data(), seat.failure.size() - 1);
  _exit(1);
}

}  // namespace tern::soak
