#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "mempool/datagram.hpp"
#include "proto/transport/host.hpp"

namespace tern::sim {

/// All of a run's randomness. It avoids the standard distributions, whose results differ between
/// libraries, so that a seed means the same everywhere.
class Dice final : public transport::Random {
 public:
  explicit Dice(std::uint64_t seed) : bits_(seed) {}

  std::uint64_t next() override { return bits_(); }

  /// From `least` to `most`, both included.
  std::uint64_t between(std::uint64_t least, std::uint64_t most) {
    return least + (next() % (most - least + 1));
  }
  Duration up_to(Duration most) {
    return Duration(between(0, static_cast<std::uint64_t>(most.count())));
  }
  double fraction() { return std::ldexp(static_cast<double>(next() >> 11U), -53); }
  bool chance(double probability) { return probability > 0 && fraction() < probability; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, choices.size() - 1)];
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace tern::sim
