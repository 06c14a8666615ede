#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <utility>

#include "mempool/datagram.hpp"
#include "proto/transport/host.hpp"
#include "support/pattern.hpp"

namespace tern::sim {

/// All of a run's randomness. It avoids the standard distributions, whose results differ between
/// libraries, so that a seed means the same everywhere.
class Dice final : public transport::Random {
 public:
  /// Each byte of `script` changes one of the first draws, unless it is 0.
  explicit Dice(std::uint64_t seed, test::Buffer script = {})
      : bits_(seed), script_(std::move(script)) {}

  std::uint64_t next() override {
    const auto change = draws_ < script_.size() ? static_cast<std::uint64_t>(script_[draws_++]) : 0;
    return bits_() ^ (change << 56U) ^ change;
  }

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
  test::Buffer script_;
  std::size_t draws_ = 0;
};

}  // namespace tern::sim
