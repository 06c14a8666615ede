// Endpoints are named by sockaddr_in or sockaddr_in6, on every link.
#pragma once

#include <netinet/in.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <tern/address.hpp>

namespace tern::fabric {

inline std::size_t name_bytes(bool ipv4) {
  return ipv4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

/// Nothing unless it is a whole address of either version.
std::optional<Address> read_name(const void* name, std::size_t size);
/// Writes as much as `*size` allows, and sets that to the whole size. Returns whether it fitted.
bool write_name(const Address& address, void* name, std::size_t* size);

/// By getaddrinfo. With no node, the IP is left as zeros. `family` is an AF_.
std::optional<Address> resolve(const char* node, const char* service, int family);

struct Interface {
  std::string name;
  Address address;
};
/// The kernel's addresses that are up, best first: IPv4 before IPv6, and loopback last.
std::vector<Interface> kernel_interfaces();
/// The address that the kernel would send from. It sends nothing.
std::optional<Address> source_towards(const Address& destination);

}  // namespace tern::fabric
