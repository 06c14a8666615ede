#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/address.hpp>

#include "pmd_glue/system_call.hpp"

namespace tern::link {

/// A bound, non-blocking UDP socket with receive offload and large buffers.
class UdpSocket {
 public:
  /// Throws Error.
  UdpSocket(const Address& local, std::uint8_t dscp);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  /// What the kernel granted, which includes its own overhead for each datagram.
  [[nodiscard]] std::size_t receive_buffer_bytes() const;
  /// With the same overhead.
  [[nodiscard]] std::size_t bytes_unsent() const;
  /// Datagrams that the kernel dropped, nearly always because the receive buffer was full.
  [[nodiscard]] std::uint64_t drops() const;
  void shrink_receive_buffer() const;

 private:
  Descriptor socket_;
  std::uint16_t port_ = 0;
};

/// Sends nothing. Throws Error.
bool kernel_has_route(const Address& from, const Address& to);

}  // namespace tern::link
