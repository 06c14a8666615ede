// Where an operation's bytes are. A sender's and a receiver's layouts need not agree.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>

#include <tern/callbacks.h>

struct rte_mbuf;  // NOLINT(readability-identifier-naming)

namespace tern {

using Packer = tern_packer;
using Copier = tern_copier;

/// Ordinary memory, or a kind from Worker::register_memory_kind.
enum class MemoryKind : std::uint8_t { host };

/// Describes memory, and owns nothing. All that it points to, the list of vectors and the packer
/// too, must last until the operation completes.
struct Layout {
  enum class Shape : std::uint8_t { contiguous, vectors, strided, packed, mbufs };

  /// The first byte, the list of vectors, the packer's object, or the first mbuf.
  void* base = nullptr;
  /// Bytes, vectors or blocks.
  std::uint64_t count = 0;
  std::uint64_t block_bytes = 0;
  std::int64_t stride = 0;
  const Packer* packer = nullptr;
  Shape shape = Shape::contiguous;
  MemoryKind memory = MemoryKind::host;

  /// Whether it is one run of bytes that the CPU can touch.
  [[nodiscard]] bool is_plain() const {
    // Both are 0. Read as one word, two bytes that were just stored would stall.
    return (static_cast<unsigned>(shape) | static_cast<unsigned>(memory)) == 0;
  }

  static Layout contiguous(const void* start, std::uint64_t bytes) {
    return {const_cast<void*>(start), bytes};
  }

  static Layout vectors(std::span<const iovec> list) {
    return {.base = const_cast<iovec*>(list.data()), .count = list.size(), .shape = Shape::vectors};
  }

  /// `blocks` runs of `block_bytes`, whose starts are `stride` bytes apart.
  static Layout strided(const void* first, std::uint64_t blocks, std::uint64_t block_bytes,
                        std::int64_t stride) {
    return {const_cast<void*>(first), blocks, block_bytes, stride, nullptr, Shape::strided};
  }

  /// The data of an mbuf and of the segments chained to it. The caller keeps and frees them.
  static Layout mbufs(const rte_mbuf* first) {
    return {.base = const_cast<rte_mbuf*>(first), .shape = Shape::mbufs};
  }

  static Layout packed(const Packer& packer, void* object) {
    return {.base = object, .packer = &packer, .shape = Shape::packed};
  }

  /// The same layout in another kind of memory. A list of vectors stays in ordinary memory.
  [[nodiscard]] Layout in(MemoryKind kind) const {
    Layout moved = *this;
    moved.memory = kind;
    return moved;
  }
};

/// An array, vector, string or span of plain values, which outlives the expression.
template <class Range>
concept PlainRange = std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range> &&
                     std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

/// Bytes to read: nothing, a range, or any Layout.
struct Source : Layout {
  Source() = default;
  Source(const Layout& layout) : Layout(layout) {}
  template <PlainRange Range>
  Source(Range&& range)
      : Layout(contiguous(std::ranges::data(range), std::span(range).size_bytes())) {}
};

/// Bytes to write: nothing, a range that is not const, or any Layout.
struct Target : Layout {
  Target() = default;
  Target(const Layout& layout) : Layout(layout) {}
  template <PlainRange Range>
    requires std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  Target(Range&& range)
      : Layout(contiguous(std::ranges::data(range), std::span(range).size_bytes())) {}
};

}  // namespace tern
