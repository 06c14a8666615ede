#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "mempool/bytes.hpp"

namespace tern::mem {

/// A run of memory, and how one device names it.
struct DeviceMemory {
  Bytes bytes;
  /// Of the first byte.
  std::uint64_t iova = 0;
  /// A verbs local key.
  std::uint32_t key = 0;
};

/// The registered memory that one link can send from without a copy. Engines only read it, so
/// change it while they are all paused. Runs do not overlap.
class MemoryMap {
 public:
  /// Fewer bytes than `least` are quicker to copy.
  void set_threshold(std::size_t least) { threshold_ = least; }

  void add(const DeviceMemory& run) {
    runs_.insert(after(run.bytes.data()), run);
    least_ = std::max<std::size_t>(threshold_, 1);
  }

  /// The run must be there.
  void remove(const DeviceMemory& run) {
    runs_.erase(after(run.bytes.data()) - 1);
    least_ = runs_.empty() ? SIZE_MAX : least_;
  }

  /// A quick test of whether find() is worth calling.
  [[nodiscard]] bool may_hold(Bytes bytes) const { return bytes.size() >= least_; }

  /// The run that holds all of `bytes`, or null.
  [[nodiscard]] const DeviceMemory* find(Bytes bytes) const {
    const auto next = after(bytes.data());
    if (next == runs_.begin()) {
      return nullptr;
    }
    const DeviceMemory& run = *(next - 1);
    return std::less_equal()(bytes.data() + bytes.size(), run.bytes.data() + run.bytes.size())
               ? &run
               : nullptr;
  }

 private:
  [[nodiscard]] std::vector<DeviceMemory>::const_iterator after(const std::byte* start) const {
    return std::ranges::upper_bound(runs_, start, {},
                                    [](const DeviceMemory& run) { return run.bytes.data(); });
  }

  std::size_t least_ = SIZE_MAX;
  std::size_t threshold_ = 0;
  std::vector<DeviceMemory> runs_;
};

}  // namespace tern::mem
