#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

namespace tern::mem {

using Bytes = std::span<const std::byte>;

/// Reads a T from any address, aligned or not.
template <class T>
T load(const std::byte* from) {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Writes a T to any address. It must have no padding, which would leak stale memory.
template <class T>
void store(std::byte* to, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  std::memcpy(to, &value, sizeof value);
}

template <class T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// memcpy that takes an empty null span, and makes no call for the sizes of small messages.
inline void copy(std::byte* to, Bytes from) {
  constexpr std::size_t kStep = 16;
  const std::size_t size = from.size();
  if (size >= kStep && size <= 4 * kStep) {
    std::memcpy(to, from.data(), kStep);
    std::memcpy(to + size - kStep, from.data() + size - kStep, kStep);
    if (size > 2 * kStep) {
      std::memcpy(to + kStep, from.data() + kStep, kStep);
      std::memcpy(to + size - (2 * kStep), from.data() + size - (2 * kStep), kStep);
    }
  } else if (size != 0) {
    std::memcpy(to, from.data(), size);
  }
}

}  // namespace tern::mem
