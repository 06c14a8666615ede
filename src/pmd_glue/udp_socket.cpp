#include "pmd_glue/udp_socket.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

#include <cerrno>

#include "pmd_glue/ip.hpp"
#include "pmd_glue/system_call.hpp"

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

UdpSocket::UdpSocket(const Address& local, std::uint8_t dscp)
    : socket_(socket(local.is_ipv4() ? AF_INET : AF_INET6,
                     SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
              "open a UDP socket") {
  set_option(descriptor(), SOL_SOCKET, SO_RCVBUF, kWantedBufferBytes);
  set_option(descriptor(), SOL_SOCKET, SO_SNDBUF, kWantedBufferBytes);
  set_option(descriptor(), SOL_UDP, UDP_GRO, 1);
  if (local.is_ipv4()) {
    set_option(descriptor(), IPPROTO_IP, IP_TOS, traffic_class(dscp));
    set_option(descriptor(), IPPROTO_IP, IP_RECVTOS, 1);
  } else {
    set_option(descriptor(), IPPROTO_IPV6, IPV6_TCLASS, traffic_class(dscp));
    set_option(descriptor(), IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
    set_option(descriptor(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  }
  const std::string doing = fmt::format("bind UDP {}", to_string(local));
  SocketAddress address(local);
  socklen_t size = address.size();
  if (bind(descriptor(), address.get(), size) != 0 ||
      getsockname(descriptor(), address.get(), &size) != 0) {
    throw_system_error(doing,
                       errno == EADDRNOTAVAIL || errno == EINVAL
                           ? "use an address that `ip address` lists, and not a link-local one"
                           : "");
  }
  port_ = address.address().port;
}

std::size_t UdpSocket::bytes_unsent() const {
  int bytes = 0;
  return ioctl(descriptor(), TIOCOUTQ, &bytes) == 0 ? static_cast<std::size_t>(bytes) : 0;
}

std::uint64_t UdpSocket::drops() const {
  std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof figures;
  getsockopt(descriptor(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures[SK_MEMINFO_DROPS];
}

void UdpSocket::shrink_receive_buffer() const {
  set_option(descriptor(), SOL_SOCKET, SO_RCVBUF, 0);
}

std::size_t UdpSocket::receive_buffer_bytes() const {
  int bytes = 0;
  socklen_t size = sizeof bytes;
  if (getsockopt(descriptor(), SOL_SOCKET, SO_RCVBUF, &bytes, &size) != 0) {
    throw_system_error("read a UDP socket's buffer size");
  }
  return static_cast<std::size_t>(bytes);
}

bool kernel_has_route(const Address& from, const Address& to) {
  SocketAddress remote(to);
  const Descriptor probe(socket(remote.get()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                         "open a UDP socket");
  return bind(probe.get(), SocketAddress(Address{from.ip}).get(), remote.size()) == 0 &&
         connect(probe.get(), remote.get(), remote.size()) == 0;
}

}  // namespace tern::link
