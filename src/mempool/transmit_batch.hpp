#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "mempool/census.hpp"
#include "mempool/datagram.hpp"
#include "mempool/memory_map.hpp"

namespace tern {

/// Frames that have been built and that the link has not yet taken.
class TransmitBatch {
 public:
  static constexpr std::size_t kLargestBurst = 64;

  /// Frames start `link_header` bytes into their mbufs, so that the packet starts on a cache line.
  /// `mapped` is the memory that the link can send from where it is.
  TransmitBatch(const mem::MbufPool& pool, std::size_t burst, std::uint16_t link_header,
                const mem::MemoryMap& mapped)
      : pool_(pool), mapped_(mapped), burst_(burst), link_header_(link_header) {}

  [[nodiscard]] const mem::MbufPool& pool() const { return pool_; }
  [[nodiscard]] const mem::MemoryMap& mapped() const { return mapped_; }

  /// How many more frames of data fit. Control frames have room beyond that.
  [[nodiscard]] std::size_t room() const { return size_ < burst_ ? burst_ - size_ : 0; }
  [[nodiscard]] bool has_room_for_strangers() const { return size_ < 3 * kLargestBurst / 2; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool full() const { return size_ == frames_.size(); }

  /// Adds a frame for the caller to write. Null when there is no room or no mbuf.
  [[nodiscard, gnu::always_inline]] std::byte* add(const Route& route, std::size_t size) {
    if (full()) [[unlikely]] {
      return nullptr;
    }
    Outgoing& slot = frames_[size_];
    if (!slot.frame) {
      slot.frame = allocate();
      if (!slot.frame) [[unlikely]] {
        trouble_ = Trouble::no_mbuf;
        return nullptr;
      }
    }
    ++size_;
    slot.route = route;
    slot.frame.resize(size);
    return slot.frame.data();
  }

  /// Gets the next frame's mbuf now, so that a message does not have to wait for it.
  void prepare() {
    if (empty() && !frames_[0].frame) {
      frames_[0].frame = allocate();
    }
  }
  [[nodiscard]] bool is_prepared() const { return empty() && frames_[0].frame; }

  /// An mbuf for a frame, or none.
  [[nodiscard, gnu::always_inline]] mem::Mbuf allocate() const {
    mem::Mbuf frame = pool_.allocate();
    if (frame) [[likely]] {
      frame.reserve(link_header_);
    }
    return frame;
  }

  /// Adds a finished frame; the batch must not be full.
  void add(Outgoing&& outgoing) { frames_[size_++] = std::move(outgoing); }

  [[nodiscard]] std::span<Outgoing> frames() { return {frames_.data(), size_}; }

  /// Forgets the first `count` frames, which the link has taken.
  void remove_first(std::size_t count) {
    std::shift_left(frames_.data(), frames_.data() + size_, static_cast<std::ptrdiff_t>(count));
    size_ -= count;
    trouble_ = count == 0 ? Trouble::link : Trouble::none;
  }

  /// Whether the link has stopped taking frames, so that another had better be used.
  [[nodiscard]] bool is_stalled() const { return trouble_ == Trouble::link && room() == 0; }
  [[nodiscard]] bool lacks_mbufs() const { return trouble_ == Trouble::no_mbuf; }

  void count_mbufs(mem::Census& census) const {
    for (const Outgoing& outgoing : frames_) {
      census.add(mem::Census::sending, outgoing.frame.get());
    }
  }

 private:
  const mem::MbufPool& pool_;
  const mem::MemoryMap& mapped_;
  std::size_t burst_;
  std::uint16_t link_header_;
  enum class Trouble : std::uint8_t { none, link, no_mbuf } trouble_ = Trouble::none;
  std::size_t size_ = 0;
  std::array<Outgoing, 2 * kLargestBurst> frames_;
};

}  // namespace tern
