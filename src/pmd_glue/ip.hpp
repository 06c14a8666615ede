// What the links share about IP.
#pragma once

#include <netinet/in.h>
#include <netinet/ip.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tern/address.hpp>

#include "pmd_glue/option_list.hpp"

namespace tern::link {

/// Of either version, as in an Address.
using Ip = decltype(Address::ip);

inline constexpr std::uint16_t kUsualMtu = 1500;
inline constexpr std::uint16_t kLargestMtu = 9000;

constexpr std::uint16_t smallest_mtu(bool ipv6) {
  return ipv6 ? 1280 : 1028;
}

inline std::uint16_t ip_and_udp_bytes(const Address& address) {
  return address.is_ipv4() ? 28 : 48;
}

/// The IPv4 type of service, or the IPv6 traffic class. Only frames answer to ECN marks.
constexpr std::uint8_t traffic_class(std::uint8_t dscp, bool of_frame = true) {
  return static_cast<std::uint8_t>(dscp << 2U | (of_frame ? IPTOS_ECN_ECT0 : 0));
}

constexpr bool is_marked(unsigned traffic_class) {
  return IPTOS_ECN(traffic_class) == IPTOS_ECN_CE;
}

/// The traffic class in the first word of an IPv6 header, or of a GRH.
constexpr unsigned traffic_class_in(std::uint32_t first_word) {
  return first_word >> 20U;
}

/// With port 0. An IPv6 address may be in brackets.
std::optional<Address> parse_ip(std::string_view text);
Address require_ip(std::string_view text, const OptionList& options);
std::string format_ip(const Address& address);

/// Where one of the kernel's addresses is. The defaults are for loopback, or if that cannot be
/// told.
struct KernelSubnet {
  /// As for Link::Shape.
  std::uint8_t bits = 0;
  /// 0 also for one that looks no neighbours up, such as a tunnel.
  unsigned interface = 0;
  bool has_carrier = true;
};
KernelSubnet kernel_subnet(const Address& address);

/// These take the options "mtu" and "dscp".
std::optional<std::uint16_t> take_mtu(OptionList& options, const Address& address);
std::uint8_t take_dscp(OptionList& options);

/// An Address in the form that the kernel takes.
class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const Address& address);

  [[nodiscard]] Address address() const;
  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const {
    return storage_.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof storage_;
  }

 private:
  sockaddr_in6 storage_{};
};

}  // namespace tern::link
