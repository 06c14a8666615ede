#include "soak/schedule.hpp"

#include <algorithm>

namespace tern::soak {

Duration Schedule::timeouts(double least, double most) {
  return std::chrono::duration_cast<Duration>(plan_.peer_timeout() *
                                              std::uniform_real_distribution(least, most)(random_));
}

Fault Schedule::next() {
  if (deck_.empty()) {
    deck_ = {{true, 0, 0.4}, {true, 1, 1.8}, {false, 0.05, 0.4}, {false, 1, 1.8}};
    std::ranges::shuffle(deck_, random_);
  }
  const Kind kind = deck_.back();
  deck_.pop_back();
  const unsigned victim =
      std::uniform_int_distribution(kind.kills ? kSurvivor + 1 : 0, plan_.processes - 1)(random_);
  latest_ = std::max(latest_, recovered_at_.at(victim)) + timeouts(0.1, 1.2);
  const Duration lasts = timeouts(kind.shortest, kind.longest);
  recovered_at_.at(victim) = latest_ + lasts;
  return {kind.kills, victim, latest_, lasts};
}

}  // namespace tern::soak
