#pragma once

#include <netinet/in.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tern/address.hpp>

namespace tern::link {

/// Owns a file descriptor.
class Descriptor {
 public:
  /// Takes the result of a system call, and throws Error if that failed at `doing`.
  Descriptor(int result, std::string_view doing);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// A bound, non-blocking UDP socket with receive offload and large buffers.
class UdpSocket {
 public:
  /// Throws Error.
  explicit UdpSocket(const Address& local);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  /// What the kernel granted, which includes its own overhead for each datagram.
  [[nodiscard]] std::size_t receive_buffer_bytes() const;

 private:
  Descriptor socket_;
  std::uint16_t port_ = 0;
};

inline sockaddr_in to_socket_address(const Address& address) {
  return {.sin_family = AF_INET,
          .sin_port = htons(address.port),
          .sin_addr = {address.ipv4()},
          .sin_zero = {}};
}

/// Throws the Error for errno.
[[noreturn]] void throw_system_error(std::string_view doing);

}  // namespace tern::link
