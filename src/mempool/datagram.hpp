// What the protocol and the links hand each other.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <tern/address.hpp>

#include "mempool/bytes.hpp"
#include "mempool/mbuf.hpp"

namespace tern {

using Duration = std::chrono::nanoseconds;
/// The time since an origin that the owner of the clock chose.
using Time = std::chrono::nanoseconds;
inline constexpr Time kNever = Time::max();

/// What a link can do. The handshake tells the peer.
struct LinkTraits {
  /// The largest frame, as a UDP payload.
  std::uint16_t max_frame = 0;
  /// How many frames the link can hold until they are polled.
  std::uint16_t queue_frames = 0;
  /// Frames that a kernel sends as one segmentation-offload batch would arrive here uncut.
  bool needs_single_frames = false;
};

struct Route {
  Address to;
  std::uint16_t from_port = 0;
  /// The peer's link has `needs_single_frames`.
  bool single_frames = false;

  bool operator==(const Route&) const = default;
};

struct Outgoing {
  mem::Mbuf frame;
  Route route;
};

/// A frame that the link still owns.
struct Incoming {
  mem::Bytes frame;
  Address from;
  std::uint16_t to_port = 0;
  /// The mbuf that holds the frame, if one does.
  rte_mbuf* mbuf = nullptr;
};

/// Frames that have been built and that the link has not yet taken.
class TransmitBatch {
 public:
  static constexpr std::size_t kLargestBurst = 64;

  /// Frames start `link_header` bytes into their mbufs, so that the packet starts on a cache line.
  TransmitBatch(const mem::MbufPool& pool, std::size_t burst, std::uint16_t link_header)
      : pool_(pool), burst_(burst), link_header_(link_header) {}

  /// How many more frames of data fit. Control frames have room beyond that.
  [[nodiscard]] std::size_t room() const { return size_ < burst_ ? burst_ - size_ : 0; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool full() const { return size_ == frames_.size(); }

  /// Adds a frame for the caller to write. Null when there is no room or no mbuf.
  [[nodiscard, gnu::always_inline]] std::byte* add(const Route& route, std::size_t size) {
    if (full()) [[unlikely]] {
      return nullptr;
    }
    Outgoing& slot = frames_[size_];
    if (!slot.frame && !allocate(slot)) {
      return nullptr;
    }
    ++size_;
    slot.route = route;
    slot.frame.resize(size);
    return slot.frame.data();
  }

  /// Gets the next frame's mbuf now, so that a message does not have to wait for it.
  void prepare() {
    if (empty() && !frames_[0].frame) {
      allocate(frames_[0]);
    }
  }
  [[nodiscard]] bool is_prepared() const { return empty() && frames_[0].frame; }

  /// Adds a finished frame; the batch must not be full.
  void add(Outgoing&& outgoing) { frames_[size_++] = std::move(outgoing); }

  [[nodiscard]] std::span<Outgoing> frames() { return {frames_.data(), size_}; }

  /// Forgets the first `count` frames, which the link has taken.
  void remove_first(std::size_t count) {
    std::shift_left(frames_.data(), frames_.data() + size_, static_cast<std::ptrdiff_t>(count));
    size_ -= count;
  }

 private:
  bool allocate(Outgoing& slot) const {
    slot.frame = pool_.allocate();
    if (slot.frame) {
      slot.frame.reserve(link_header_);
    }
    return static_cast<bool>(slot.frame);
  }

  const mem::MbufPool& pool_;
  std::size_t burst_;
  std::uint16_t link_header_;
  std::size_t size_ = 0;
  std::array<Outgoing, 2 * kLargestBurst> frames_;
};

}  // namespace tern
