#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "soak/plan.hpp"

namespace tern::soak {

struct Fault {
  bool kills = false;
  unsigned victim = 0;
  Duration at{};
  /// Until the victim is restarted or continued.
  Duration lasts{};
};

/// The kills and stops that a seed stands for. Each four in a row have one of each, shorter and
/// longer than the peer timeout. Those of different victims may overlap.
class Schedule {
 public:
  explicit Schedule(const Plan& plan) : plan_(plan), random_(plan.seed) {}

  Fault next();

 private:
  struct Kind {
    bool kills;
    /// In peer timeouts.
    double shortest;
    double longest;
  };

  Duration timeouts(double least, double most);

  const Plan& plan_;
  std::mt19937_64 random_;
  std::vector<Kind> deck_;
  Duration latest_{};
  std::array<Duration, kMostProcesses> recovered_at_{};
};

}  // namespace tern::soak
