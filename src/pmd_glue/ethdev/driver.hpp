#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "mempool/datagram.hpp"

namespace tern::link {

/// How a port's driver differs from a PCI NIC's, beyond what it says of itself.
struct Driver {
  /// How it sends a segment that points outside its pools.
  enum class Reach : std::uint8_t { none, by_copy, dpdk_memory, mapped_memory };

  std::string name{};
  /// Its device arguments.
  std::string args{};
  /// The offloads of a virtual device are only slower software.
  bool is_virtual = false;
  Reach reach = Reach::mapped_memory;
  /// Fewer bytes than this are quicker to copy than to attach.
  std::size_t attach_from = 1024;
  bool polls_by_system_call = false;
  /// It shares an interface with the kernel, and so sees a segmentation-offload batch uncut.
  bool taps_interface = false;
  /// The size of its receive ring, if it ignores the descriptor count.
  std::uint16_t fixed_ring = 0;
  /// It holds on to its first pools, so it can be set up only once.
  bool keeps_pools = false;
  /// It needs no physical addresses, so mbufs may straddle pages. Without hugepages each would
  /// otherwise start a page, and all would want the same cache sets.
  bool has_virtual_addresses = false;
  /// Its pools must be unbroken arrays, with this much more room in each mbuf.
  std::uint16_t umem_headroom = 0;
  /// What to try when it cannot be set up.
  std::string remedy{};

  [[nodiscard]] Duration queue_target() const {
    if (polls_by_system_call || taps_interface) {
      return kKernelQueueTarget;
    }
    return is_virtual || name == "net_virtio" ? kSoftwareQueueTarget : kHardwareQueueTarget;
  }

  static Driver of(std::uint16_t port);
};

}  // namespace tern::link
