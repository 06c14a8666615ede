#pragma once

#include <rte_mbuf.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "mempool/census.hpp"

namespace tern::link {

/// Packets that we own, in the form that a driver takes.
class Packets {
 public:
  static constexpr std::uint16_t kBurst = 32;
  static constexpr std::size_t kCapacity = 4 * std::size_t{kBurst};

  Packets() = default;
  ~Packets() { free_all(); }
  Packets(const Packets&) = delete;
  Packets& operator=(const Packets&) = delete;

  [[nodiscard]] std::uint16_t size() const { return size_; }
  [[nodiscard]] bool full() const { return size_ == kCapacity; }
  [[nodiscard]] std::span<rte_mbuf*> all() { return {mbufs_.data(), size_}; }

  void add(rte_mbuf* packet) { mbufs_[size_++] = packet; }
  /// Write up to `most` packets here, and then call grow().
  [[nodiscard]] std::span<rte_mbuf*> room(std::size_t most) {
    return {mbufs_.data() + size_, most};
  }
  void grow(std::size_t count) { size_ += static_cast<std::uint16_t>(count); }

  /// Someone else now owns them.
  void forget_first(std::size_t count) {
    std::shift_left(mbufs_.data(), mbufs_.data() + size_, static_cast<std::ptrdiff_t>(count));
    size_ -= static_cast<std::uint16_t>(count);
  }
  void free_all() { rte_pktmbuf_free_bulk(mbufs_.data(), std::exchange(size_, 0)); }

  void count_mbufs(mem::Census& census, mem::Census::Holder holder) const {
    for (const rte_mbuf* packet : std::span(mbufs_).first(size_)) {
      census.add(holder, packet);
    }
  }

 private:
  std::uint16_t size_ = 0;
  std::array<rte_mbuf*, kCapacity> mbufs_{};
};

}  // namespace tern::link
