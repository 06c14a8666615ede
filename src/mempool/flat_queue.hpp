#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "mempool/bytes.hpp"
#include "mempool/region.hpp"

namespace tern::mem {

/// A queue of plain values in an array that starts over whenever it can, and so stays in the cache.
template <class T>
class FlatQueue {
 public:
  explicit FlatQueue(std::size_t capacity)
      : slots_(2 * capacity), first_(slots_.data()), end_(first_), middle_(first_ + capacity) {}

  /// The caller fills it in, and keeps within the capacity.
  T& push() { return *end_++; }
  /// The same for several: write them from end(), and then say where they end.
  [[nodiscard]] T* end() const { return end_; }
  void set_end(T* end) { end_ = end; }

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - first_); }
  [[nodiscard]] std::span<const T> first(std::size_t most) const {
    return {first_, std::min(most, size())};
  }

  void remove_first(std::size_t count) {
    first_ += count;
    if (first_ == end_) [[likely]] {
      first_ = end_ = slots_.data();
    } else if (first_ >= middle_ || first_ - slots_.data() >= kUsedPerMoved * (end_ - first_)) {
      end_ = std::copy(first_, end_, slots_.data());
      first_ = slots_.data();
    }
  }

  std::size_t take(std::span<T> out) {
    const std::span<const T> some = first(out.size());
    if (!some.empty()) {
      copy_values(out.data(), some);
      remove_first(some.size());
    }
    return some.size();
  }

 private:
  static constexpr std::ptrdiff_t kUsedPerMoved = 8;

  ZeroedArray<T> slots_;
  T* first_;
  T* end_;
  T* middle_;
};

}  // namespace tern::mem
