#include "fabric/addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>

namespace tern::fabric {

std::optional<Address> read_name(const void* name, std::size_t size) {
  sockaddr_in ipv4{};
  if (name == nullptr || size < sizeof ipv4) {
    return std::nullopt;
  }
  std::memcpy(&ipv4, name, sizeof ipv4);
  if (ipv4.sin_family == AF_INET) {
    return Address::from_ipv4(ipv4.sin_addr.s_addr, ntohs(ipv4.sin_port));
  }
  sockaddr_in6 ipv6{};
  if (ipv4.sin_family != AF_INET6 || size < sizeof ipv6) {
    return std::nullopt;
  }
  std::memcpy(&ipv6, name, sizeof ipv6);
  return Address{std::bit_cast<decltype(Address::ip)>(ipv6.sin6_addr), ntohs(ipv6.sin6_port)};
}

bool write_name(const Address& address, void* name, std::size_t* size) {
  const sockaddr_in ipv4{AF_INET, htons(address.port), {address.ipv4()}, {}};
  const sockaddr_in6 ipv6{AF_INET6, htons(address.port), 0, std::bit_cast<in6_addr>(address.ip), 0};
  const std::size_t room = name != nullptr ? *size : 0;
  *size = name_bytes(address.is_ipv4());
  if (room != 0) {
    std::memcpy(name, address.is_ipv4() ? static_cast<const void*>(&ipv4) : &ipv6,
                std::min(room, *size));
  }
  return room >= *size;
}

std::optional<Address> resolve(const char* node, const char* service, int family) {
  addrinfo wanted{};
  wanted.ai_flags = AI_PASSIVE;
  wanted.ai_family = family;
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* first = nullptr;
  if (getaddrinfo(node, service, &wanted, &first) != 0) {
    return std::nullopt;
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(first, freeaddrinfo);
  std::optional<Address> best;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (!best || (!best->is_ipv4() && each->ai_family == AF_INET)) {
      best = read_name(each->ai_addr, each->ai_addrlen);
    }
  }
  return best;
}

std::vector<Interface> kernel_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return {};
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  // Equals keep the kernel's order, which has an interface's primary address first.
  std::multimap<std::pair<bool, bool>, Interface> ranked;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const std::optional<Address> address = read_name(each->ifa_addr, sizeof(sockaddr_in6));
    if (address && (each->ifa_flags & IFF_RUNNING) != 0 &&
        !(address->ip[0] == 0xfe && (address->ip[1] & 0xc0U) == 0x80)) {
      ranked.emplace(std::pair(address->is_loopback(), !address->is_ipv4()),
                     Interface{each->ifa_name, *address});
    }
  }
  std::vector<Interface> found;
  for (auto& [rank, each] : ranked) {
    found.push_back(std::move(each));
  }
  return found;
}

std::optional<Address> source_towards(const Address& destination) {
  sockaddr_in6 storage{};
  auto* name = reinterpret_cast<sockaddr*>(&storage);
  std::size_t size = sizeof storage;
  write_name({destination.ip, kDefaultPort}, name, &size);
  auto length = static_cast<socklen_t>(size);
  const int probe = socket(name->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (probe < 0) {
    return std::nullopt;
  }
  const bool routed = connect(probe, name, length) == 0 && getsockname(probe, name, &length) == 0;
  close(probe);
  storage.sin6_port = 0;
  return routed ? read_name(name, length) : std::nullopt;
}

}  // namespace tern::fabric
