#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <tern/address.hpp>

namespace tern::perf {

/// Bursts of raw frames to and from the other end.
class BareWire {
 public:
  static constexpr std::size_t kLargestBurst = 64;
  using Frame = std::span<std::byte>;

  virtual ~BareWire() = default;

  /// Points `frames` at memory of their sizes, for send(). False if there is none now.
  virtual bool prepare(std::span<Frame> frames) = 0;
  /// Returns whether all that was prepared has now left.
  virtual bool send() = 0;
  /// They last until the next call.
  virtual std::span<const Frame> receive() = 0;

  std::size_t burst = 0;
  std::size_t largest_frame = 0;
};

// These throw.

/// `device` is a DPDK port's name.
std::unique_ptr<BareWire> open_bare_port(const std::string& device, std::uint16_t mtu);
/// Kernel UDP, with segmentation and receive offload. Both ends name the server's address.
std::unique_ptr<BareWire> open_bare_socket(const Address& server, bool serves, std::uint16_t mtu);

}  // namespace tern::perf
