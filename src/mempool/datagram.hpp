// What the protocol and the links hand each other.
#pragma once

#include <rte_ether.h>

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <tern/address.hpp>

#include "mempool/bytes.hpp"
#include "mempool/mbuf.hpp"

namespace tern {

using Duration = std::chrono::nanoseconds;
/// The time since an origin that the owner of the clock chose.
using Time = std::chrono::nanoseconds;
inline constexpr Time kNever = Time::max();

/// The most links that a worker can have, and the most UDP source ports on each.
inline constexpr std::size_t kMaxRails = 4;
inline constexpr std::size_t kMaxSourcePorts = 16;

/// Links can talk to each other only if they carry frames in the same way.
enum class Carrier : std::uint8_t { udp, verbs };

/// For a NIC, a driver that copies through shared memory, and one that goes through the kernel.
inline constexpr Duration kHardwareQueueTarget = std::chrono::microseconds(25);
inline constexpr Duration kSoftwareQueueTarget = std::chrono::microseconds(200);
inline constexpr Duration kKernelQueueTarget = std::chrono::microseconds(500);

/// What a link can do. The handshake tells the peer.
struct LinkTraits {
  /// The largest frame, as a UDP payload.
  std::uint16_t max_frame = 0;
  /// How many frames the link can hold until they are polled.
  std::uint16_t queue_frames = 0;
  /// Frames that a kernel sends as one segmentation-offload batch would arrive here uncut.
  bool needs_single_frames = false;
  /// The queueing that the link needs to run at its full rate.
  Duration queue_target = kHardwareQueueTarget;
};

struct Route {
  Address to;
  std::uint16_t from_port = 0;
  /// The peer's link has `needs_single_frames`.
  bool single_frames = false;
  /// Which of the worker's links to take.
  std::uint8_t rail = 0;
  /// The frame may overtake those sent before it.
  bool express = false;
  /// It answers a frame whose sender may not exist, so the link should keep nothing for it.
  bool to_stranger = false;

  bool operator==(const Route&) const = default;
};

/// A frame that the link still owns.
struct Incoming {
  mem::Bytes frame;
  Address from;
  std::uint16_t to_port = 0;
  /// A congested router or switch has marked it.
  bool marked = false;
  /// The mbuf that holds the frame, if one does.
  rte_mbuf* mbuf = nullptr;
};

struct Outgoing {
  mem::Mbuf frame;
  Route route;

  /// For a frame `to_stranger`: remembers the Ethernet address that `drew_it` came from, if any.
  void answer(const Incoming& drew_it) const {
    if (drew_it.mbuf != nullptr && drew_it.mbuf->data_len >= sizeof(rte_ether_hdr)) {
      way_back() = rte_pktmbuf_mtod(drew_it.mbuf, const rte_ether_hdr*)->src_addr;
    }
  }
  /// In a field that sending does not use.
  [[nodiscard]] rte_ether_addr& way_back() const {
    return *reinterpret_cast<rte_ether_addr*>(&frame.get()->hash);
  }
};

}  // namespace tern
