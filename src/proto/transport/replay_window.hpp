#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>

namespace tern::transport {

/// Which of the latest transmissions have arrived. `end` is one past the highest that has; the
/// owner keeps it, since it outlasts the window.
class ReplayWindow {
 public:
  static constexpr std::uint64_t kSize = 16384;

  /// Everything before the end counts as seen.
  ReplayWindow() { seen_.set(); }

  [[nodiscard]] bool is_new(std::uint64_t index, std::uint64_t end) const {
    return index >= end || (end - index <= kSize && !seen_[index % kSize]);
  }

  /// is_new() must hold.
  void add(std::uint64_t index, std::uint64_t& end) {
    for (end = std::max(end, index - std::min(index, kSize)); end <= index; ++end) {
      seen_[end % kSize] = false;
    }
    seen_[index % kSize] = true;
  }

 private:
  std::bitset<kSize> seen_;
};

}  // namespace tern::transport
