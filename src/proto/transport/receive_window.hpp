#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mempool/object_pool.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// Which sequence numbers have arrived. This is what makes every frame count exactly once.
class ReceiveWindow {
 public:
  enum class Arrival : std::uint8_t { in_order, out_of_order, duplicate, out_of_window };

  static constexpr std::size_t bitmap_bytes(std::uint32_t window_frames) {
    return window_frames / 8;
  }

  /// `window_frames` is a power of two, 64 or more. A bitmap is borrowed from `bitmaps` only while
  /// there is a gap, which keeps idle connections small; the pool must have one for each window.
  ReceiveWindow(mem::BlockPool& bitmaps, std::uint32_t window_frames)
      : size_(window_frames), bitmaps_(&bitmaps) {}

  /// Forgets everything, and expects `first` next.
  void restart(std::uint32_t first);

  Arrival accept(std::uint32_t sequence) {
    if (sequence == next_ && bits_ == nullptr) [[likely]] {
      ++next_;
      return Arrival::in_order;
    }
    return accept_irregular(sequence);
  }

  /// The first sequence number that has not arrived.
  [[nodiscard]] std::uint32_t next() const { return next_; }
  [[nodiscard]] bool has_gap() const { return bits_ != nullptr; }

  struct Ranges {
    std::span<const wire::AckRange> listed;
    bool complete = true;
  };

  /// Writes the lowest runs of frames held beyond next() to `out`.
  [[nodiscard]] Ranges ranges(std::span<wire::AckRange> out) const;

 private:
  Arrival accept_irregular(std::uint32_t sequence);
  [[nodiscard]] std::uint32_t find(std::uint32_t from, bool held) const;
  [[nodiscard]] std::uint64_t& word(std::uint32_t sequence) const {
    return bits_[(sequence & (size_ - 1)) / 64];
  }
  static std::uint64_t bit(std::uint32_t sequence) { return std::uint64_t{1} << (sequence % 64); }

  std::uint64_t* bits_ = nullptr;
  std::uint32_t next_ = 0;
  /// One past the highest frame held, while there is a gap.
  std::uint32_t end_ = 0;
  std::uint32_t size_;
  mem::BlockPool* bitmaps_;
};

}  // namespace tern::transport
