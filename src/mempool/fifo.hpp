#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>

#include "mempool/bytes.hpp"
#include "mempool/region.hpp"

namespace tern::mem {

/// A queue of plain values that seldom empties: a ring, which uses only as much of its memory as it
/// has needed at once.
template <class T>
class Fifo {
 public:
  explicit Fifo(std::size_t capacity) : slots_(std::bit_ceil(capacity)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// The caller keeps within the capacity.
  void append(std::span<const T> values) {
    while (size_ + values.size() > ring_) [[unlikely]] {
      grow();
    }
    const std::size_t end = (first_ + size_) & (ring_ - 1);
    size_ += values.size();
    if (values.size() == 1) {
      slots_[end] = values[0];
      return;
    }
    const std::size_t before_wrap = std::min(values.size(), ring_ - end);
    copy_values(&slots_[end], values.first(before_wrap));
    copy_values(slots_.data(), values.subspan(before_wrap));
  }

  /// The first values, up to where the ring wraps.
  [[nodiscard]] std::span<const T> first() const {
    return {&slots_[first_], std::min(size_, ring_ - first_)};
  }

  void remove_first(std::size_t count) {
    first_ = (first_ + count) & (ring_ - 1);
    size_ -= count;
  }

 private:
  [[gnu::noinline]] void grow() {
    copy_values<T>(&slots_[ring_], {slots_.data(), size_ - first().size()});
    ring_ *= 2;
  }

  ZeroedArray<T> slots_;
  std::size_t ring_ = 1;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace tern::mem
