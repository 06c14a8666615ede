#pragma once

#include <cstdint>

namespace tern::messaging {

/// Tells, in one word for each transfer, whether pieces that came in any order cover it exactly.
///
/// If they do, each piece's end is the next one's start, so a hash of the ends less one of the
/// starts cancels out. The hash has a key, so a peer cannot make overlaps cancel too.
class Tiling {
 public:
  Tiling(std::uint64_t key, std::uint64_t factor) : key_(key), factor_(factor) {}

  /// `loose_ends` starts at 0.
  void add(std::uint64_t& loose_ends, std::uint64_t start, std::uint64_t end) const {
    loose_ends += hash(end) - hash(start);
  }
  [[nodiscard]] bool covers(std::uint64_t loose_ends, std::uint64_t size) const {
    return loose_ends == hash(size) - hash(0);
  }

 private:
  [[nodiscard]] std::uint64_t hash(std::uint64_t offset) const {
    const __uint128_t product = __uint128_t{offset ^ key_} * (offset ^ factor_);
    return static_cast<std::uint64_t>(product ^ (product >> 64U));
  }

  std::uint64_t key_;
  std::uint64_t factor_;
};

}  // namespace tern::messaging
