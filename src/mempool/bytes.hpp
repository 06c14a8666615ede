#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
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

[[gnu::always_inline]] inline void store_pair(std::byte* to, std::uint64_t first,
                                              std::uint64_t second) {
  using TwoWords [[gnu::vector_size(16)]] = std::uint64_t;
  const TwoWords pair{first, second};
  std::memcpy(to, &pair, sizeof pair);
}

/// Like store(), for a T of whole words that was just put together and will soon be copied on. A
/// load that spans several recent stores stalls, so this stores from registers, as copy() loads.
template <class T>
[[gnu::always_inline]] inline void store_words(std::byte* to, const T& value) {
  const auto words = std::bit_cast<std::array<std::uint64_t, sizeof(T) / 8>>(value);
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    store_pair(to + (8 * i), words[i], words[i + 1]);
  }
  if (words.size() % 2 != 0) {
    store(to + sizeof(T) - 8, words.back());
  }
}

/// A memset of this size may become a slow string instruction.
template <class T>
[[gnu::always_inline]] inline void clear(T& whole_words) {
  store_words(reinterpret_cast<std::byte*>(&whole_words),
              std::array<std::uint64_t, sizeof(T) / 8>{});
}

/// The C library's memcpy. A compiler that knows a bound on the size may use a string instruction.
[[gnu::always_inline]] inline void call_memcpy(std::byte* to, const std::byte* from,
                                               std::size_t size) {
  asm("" : "+r"(size));
  std::memcpy(to, from, size);
}

/// Above this, memcpy may take a string instruction itself.
inline constexpr std::size_t kLongestCopy = 2048;

/// That instruction is slow on Zen 3 and 4 unless both ends are aligned alike. Elsewhere it wins.
[[gnu::noinline]] inline void copy_long(std::byte* to, Bytes from) {
  std::size_t stretch = from.size();
#ifdef __x86_64__
  stretch = __builtin_cpu_is("amdfam19h") ? kLongestCopy : stretch;
#endif
  for (std::size_t at = 0; at < from.size(); at += stretch) {
    call_memcpy(to + at, &from[at], std::min(stretch, from.size() - at));
  }
}

template <class T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// memcpy that takes an empty null span, and makes no call for the sizes of small messages.
[[gnu::always_inline]] inline void copy(std::byte* to, Bytes from) {
  constexpr std::size_t kStep = 16;
  const std::size_t size = from.size();
  const auto copy_both_ends = [&](auto step) __attribute__((always_inline)) {
    std::memcpy(to, from.data(), step);
    std::memcpy(to + size - step, from.data() + size - step, step);
  };
  if (size - kStep <= kStep) [[likely]] {
    copy_both_ends(std::integral_constant<std::size_t, kStep>{});
  } else if (size - (2 * kStep) <= 2 * kStep) {
    copy_both_ends(std::integral_constant<std::size_t, 2 * kStep>{});
  } else if (size - (kStep / 2) <= kStep / 2) {
    copy_both_ends(std::integral_constant<std::size_t, kStep / 2>{});
  } else if (size - (kStep / 4) <= kStep / 4) {
    copy_both_ends(std::integral_constant<std::size_t, kStep / 4>{});
  } else if (size - 1 < 3) {
    to[size / 2] = from[size / 2];
    copy_both_ends(std::integral_constant<std::size_t, 1>{});
  } else if (size != 0) {
    size <= kLongestCopy ? call_memcpy(to, from.data(), size) : copy_long(to, from);
  }
}

/// std::copy goes field by field if a type has default values.
template <class T>
void copy_values(T* to, std::span<const T> from) {
  static_assert(std::is_trivially_copyable_v<T>);
  copy(reinterpret_cast<std::byte*>(to), std::as_bytes(from));
}

}  // namespace tern::mem
