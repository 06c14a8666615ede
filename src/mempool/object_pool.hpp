#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "mempool/poison.hpp"
#include "mempool/region.hpp"

namespace tern::mem {

inline constexpr std::size_t kCacheLine = 64;

template <class T>
[[gnu::always_inline]] inline void prefetch(const T& object) {
#pragma GCC unroll 16
  for (std::size_t at = 0; at < sizeof object; at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const std::byte*>(&object) + at);
  }
}

/// Equal blocks, of whole words, for one thread at a time. The block freed last is reused first,
/// while still hot.
class BlockPool {
 public:
  BlockPool(std::size_t block_bytes, std::size_t capacity)
      : region_((block_bytes + kRedZone) * capacity),
        block_bytes_(block_bytes),
        capacity_(capacity) {}

  ~BlockPool() {
    ASAN_UNPOISON_MEMORY_REGION(region_.data(), touched_ * (block_bytes_ + kRedZone));
  }
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;

  /// Null when every block is taken.
  [[nodiscard]] void* take() {
    if (free_ == nullptr) [[unlikely]] {
      return take_fresh();
    }
    ASAN_UNPOISON_MEMORY_REGION(free_, sizeof free_);
    void* block = std::exchange(free_, *static_cast<void**>(free_));
    unpoison(block, block_bytes_);
    ++in_use_;
    return block;
  }

  void give(void* block) {
    *static_cast<void**>(block) = std::exchange(free_, block);
    --in_use_;
    ASAN_POISON_MEMORY_REGION(block, block_bytes_);
  }

  void prefetch_next() const { __builtin_prefetch(free_); }

  [[nodiscard]] std::size_t in_use() const { return in_use_; }
  [[nodiscard]] std::byte* base() const { return region_.data(); }

 private:
  [[gnu::noinline]] void* take_fresh() {
    if (touched_ == capacity_) {
      return nullptr;
    }
    ++in_use_;
    std::byte* block = region_.data() + (touched_++ * (block_bytes_ + kRedZone));
    unpoison(block, block_bytes_);
    ASAN_POISON_MEMORY_REGION(block + block_bytes_, kRedZone);
    return block;
  }

  /// Each free block starts with the address of the next.
  void* free_ = nullptr;
  std::size_t in_use_ = 0;
  Region region_;
  std::size_t block_bytes_;
  std::size_t capacity_;
  std::size_t touched_ = 0;
};

/// A BlockPool of one type, or of smaller ones in its place. Objects still out when the pool goes
/// are simply forgotten.
template <class T>
class ObjectPool {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit ObjectPool(std::size_t capacity) : blocks_(sizeof(T), capacity) {}

  /// The caller knows that the pool is not empty.
  template <class Made = T, class... Args>
  [[nodiscard]] Made* make(Args&&... args) {
    static_assert(sizeof(Made) <= sizeof(T) && std::is_trivially_destructible_v<Made>);
    return new (blocks_.take()) Made(std::forward<Args>(args)...);
  }

  void free(void* object) { blocks_.give(object); }
  void prefetch_next() const { blocks_.prefetch_next(); }

  [[nodiscard]] std::uint32_t index_of(const T* object) const {
    return static_cast<std::uint32_t>(
        static_cast<std::size_t>(reinterpret_cast<const std::byte*>(object) - blocks_.base()) /
        kStride);
  }
  [[nodiscard]] T* at(std::uint32_t index) const {
    return reinterpret_cast<T*>(blocks_.base() + (index * kStride));
  }
  [[nodiscard]] std::size_t in_use() const { return blocks_.in_use(); }

 private:
  static constexpr std::size_t kStride = sizeof(T) + kRedZone;

  BlockPool blocks_;
};

/// An array that grows at its end, up to a fixed capacity, and never moves its elements.
template <class T>
class StableVector {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit StableVector(std::size_t capacity) : items_(capacity) {}

  template <class... Args>
  T& emplace_back(Args&&... args) {
    return *new (&items_[size_++]) T(std::forward<Args>(args)...);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool full() const { return size_ == items_.size(); }
  T& operator[](std::size_t index) const { return items_[index]; }
  [[nodiscard]] T* begin() const { return items_.data(); }
  [[nodiscard]] T* end() const { return items_.data() + size_; }

 private:
  ZeroedArray<T> items_;
  std::size_t size_ = 0;
};

}  // namespace tern::mem
