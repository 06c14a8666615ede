#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "mempool/region.hpp"

namespace tern::mem {

/// Values named by handles that go stale when the value is removed. No handle is 0.
template <class T>
class HandleTable {
 public:
  /// Tables with different seeds refuse each other's handles.
  HandleTable(std::size_t capacity, std::uint32_t seed)
      : region_(capacity * sizeof(Entry)), free_(capacity), generation_(seed) {}

  [[nodiscard]] bool full() const { return size() == free_.size(); }
  [[nodiscard]] std::size_t size() const { return touched_ - free_count_; }

  /// Adds a default value. The table must not be full.
  std::uint64_t add() {
    const std::uint32_t index = free_count_ != 0 ? free_[--free_count_] : touched_++;
    generation_ += 2;
    return (new (&entries()[index]) Entry{std::uint64_t{generation_ | 1U} << 32U | index})->handle;
  }

  /// Null if the handle is stale, or was never one.
  [[nodiscard]] T* find(std::uint64_t handle) const {
    const std::uint32_t index = index_of(handle);
    return index < touched_ && handle != 0 && entries()[index].handle == handle
               ? &entries()[index].value
               : nullptr;
  }

  /// The handle must be live.
  T& operator[](std::uint64_t handle) const { return entries()[index_of(handle)].value; }

  /// The handle of a value in this table, else 0.
  [[nodiscard]] std::uint64_t handle_of(const T* value) const {
    const std::size_t index =
        (reinterpret_cast<std::uintptr_t>(value) - reinterpret_cast<std::uintptr_t>(entries())) /
        sizeof(Entry);
    return index < touched_ ? entries()[index].handle : 0;
  }

  /// The value is not destroyed, so that a stale pointer to it stays harmless.
  void remove(std::uint64_t handle) {
    entries()[index_of(handle)].handle = 0;
    free_[free_count_++] = index_of(handle);
  }

  [[nodiscard]] bool owns(const T* value) const {
    const auto offset =
        reinterpret_cast<std::uintptr_t>(value) - reinterpret_cast<std::uintptr_t>(entries());
    return offset < touched_ * sizeof(Entry);
  }

 private:
  struct Entry {
    std::uint64_t handle;
    T value{};
  };

  static std::uint32_t index_of(std::uint64_t handle) { return static_cast<std::uint32_t>(handle); }
  [[nodiscard]] Entry* entries() const { return reinterpret_cast<Entry*>(region_.data()); }

  Region region_;
  ZeroedArray<std::uint32_t> free_;
  std::uint32_t free_count_ = 0;
  std::uint32_t touched_ = 0;
  std::uint32_t generation_;
};

}  // namespace tern::mem
