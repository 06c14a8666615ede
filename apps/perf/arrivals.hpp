#pragma once

#include <cstdint>
#include <random>

#include "perf/histogram.hpp"

namespace tern::perf {

/// When each message of an open-loop load is due: at random, as from many independent users.
class Arrivals {
 public:
  Arrivals(double per_second, std::uint64_t seed) : random_(seed), gap_(per_second) {}

  void start(Clock::time_point now) {
    start_ = now;
    elapsed_ = {};
    advance();
  }
  [[nodiscard]] Clock::time_point next() const {
    return start_ + std::chrono::duration_cast<Clock::duration>(elapsed_);
  }
  void advance() { elapsed_ += Seconds(gap_(random_)); }

 private:
  std::mt19937_64 random_;
  std::exponential_distribution<double> gap_;
  Clock::time_point start_;
  Seconds elapsed_{};
};

}  // namespace tern::perf
