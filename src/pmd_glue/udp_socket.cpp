#include "pmd_glue/udp_socket.hpp"

#include <fmt/core.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <tern/status.hpp>

namespace tern::link {
namespace {

// The kernel trims this to net.core.rmem_max or wmem_max.
constexpr int kWantedBufferBytes = 4 << 20;

void set_option(int socket, int level, int name, int value) {
  if (setsockopt(socket, level, name, &value, sizeof value) != 0) {
    throw_system_error("set up a UDP socket (Linux 5.0 or later is needed)");
  }
}

}  // namespace

void throw_system_error(std::string_view doing) {
  throw Error(Status::system_error,
              fmt::format("cannot {}: {}", doing, std::generic_category().message(errno)));
}

Descriptor::Descriptor(int result, std::string_view doing) : descriptor_(result) {
  if (result < 0) {
    throw_system_error(doing);
  }
}

Descriptor::~Descriptor() {
  close(descriptor_);
}

UdpSocket::UdpSocket(const Address& local)
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a UDP socket") {
  set_option(descriptor(), SOL_SOCKET, SO_RCVBUF, kWantedBufferBytes);
  set_option(descriptor(), SOL_SOCKET, SO_SNDBUF, kWantedBufferBytes);
  set_option(descriptor(), SOL_UDP, UDP_GRO, 1);
  const std::string doing = fmt::format("bind UDP {}", to_string(local));
  sockaddr_in address = to_socket_address(local);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(descriptor(), generic, size) != 0 || getsockname(descriptor(), generic, &size) != 0) {
    throw_system_error(doing);
  }
  port_ = ntohs(address.sin_port);
}

std::size_t UdpSocket::receive_buffer_bytes() const {
  int bytes = 0;
  socklen_t size = sizeof bytes;
  if (getsockopt(descriptor(), SOL_SOCKET, SO_RCVBUF, &bytes, &size) != 0) {
    throw_system_error("read a UDP socket's buffer size");
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace tern::link
