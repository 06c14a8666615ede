#include "pmd_glue/ip.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include <tern/status.hpp>

#include "mempool/bytes.hpp"

namespace tern::link {

std::optional<Address> parse_ip(std::string_view text) {
  if (text.contains('\0')) {
    return std::nullopt;
  }
  if (std::uint32_t ipv4 = 0; inet_pton(AF_INET, std::string(text).c_str(), &ipv4) == 1) {
    return Address::from_ipv4(ipv4, 0);
  }
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  const std::string bare(bracketed ? text.substr(1, text.size() - 2) : text);
  Address address;
  return inet_pton(AF_INET6, bare.c_str(), address.ip.data()) == 1 ? std::optional(address)
                                                                   : std::nullopt;
}

Address require_ip(std::string_view text, const OptionList& options) {
  const std::optional<Address> address = parse_ip(text);
  if (!address) {
    options.fail(quoted(text) + " is not an IPv4 or IPv6 address");
  }
  return *address;
}

std::string format_ip(const Address& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const std::uint32_t ipv4 = address.ipv4();
  return address.is_ipv4() ? inet_ntop(AF_INET, &ipv4, text.data(), text.size())
                           : inet_ntop(AF_INET6, address.ip.data(), text.data(), text.size());
}

std::optional<std::uint16_t> take_mtu(OptionList& options, const Address& address) {
  return options.take_number<std::uint16_t>("mtu", smallest_mtu(!address.is_ipv4()), kLargestMtu);
}

std::uint8_t take_dscp(OptionList& options) {
  return options.take_number<std::uint8_t>("dscp", 0, 63).value_or(0);
}

KernelSubnet kernel_subnet(const Address& address) {
  ifaddrs* first = nullptr;
  // A sandbox may forbid asking, and a link works without knowing.
  if (address.is_loopback() || getifaddrs(&first) != 0) {
    return {};
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  const auto ip_in = [&](const sockaddr* given) {
    SocketAddress copy(address);
    std::memcpy(copy.get(), given, copy.size());
    return copy.address().ip;
  };
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_netmask != nullptr &&
        entry->ifa_addr->sa_family == (address.is_ipv4() ? AF_INET : AF_INET6) &&
        ip_in(entry->ifa_addr) == address.ip) {
      const auto mask = std::bit_cast<std::array<std::uint64_t, 2>>(ip_in(entry->ifa_netmask));
      // The mask of an IPv4 address has 16 of its first 96 bits set.
      return {static_cast<std::uint8_t>(std::popcount(mask[0]) + std::popcount(mask[1]) +
                                        (address.is_ipv4() ? 80 : 0)),
              (entry->ifa_flags & IFF_NOARP) == 0 ? if_nametoindex(entry->ifa_name) : 0,
              (entry->ifa_flags & IFF_RUNNING) != 0};
    }
  }
  return {};
}

SocketAddress::SocketAddress(const Address& address) {
  if (address.is_ipv4()) {
    const sockaddr_in ipv4{AF_INET, htons(address.port), {address.ipv4()}, {}};
    std::memcpy(&storage_, &ipv4, sizeof ipv4);
  } else {
    storage_ = {AF_INET6, htons(address.port), 0, std::bit_cast<in6_addr>(address.ip), 0};
  }
}

Address SocketAddress::address() const {
  const auto ipv4 = mem::load<sockaddr_in>(mem::bytes_of(storage_).data());
  return ipv4.sin_family == AF_INET
             ? Address::from_ipv4(ipv4.sin_addr.s_addr, ntohs(ipv4.sin_port))
             : Address{std::bit_cast<Ip>(storage_.sin6_addr), ntohs(storage_.sin6_port)};
}

}  // namespace tern::link

namespace tern {

Address Address::parse(std::string_view text) {
  std::optional<Address> address = link::parse_ip(text);
  std::optional<std::uint16_t> port = kDefaultPort;
  // A port follows an IPv4 address, or a bracket.
  if (const std::size_t colon = text.rfind(':');
      !address && colon != std::string_view::npos &&
      (text.starts_with('[') || colon == text.find(':'))) {
    address = link::parse_ip(text.substr(0, colon));
    port = link::parse_number<std::uint16_t>(text.substr(colon + 1));
  }
  if (!address || !port || *port == 0) {
    throw Error(Status::invalid_argument,
                fmt::format("address {} is not A.B.C.D[:PORT] or [IPv6][:PORT], with a port from 1 "
                            "to 65535",
                            link::quoted(text)));
  }
  return {address->ip, *port};
}

std::string to_string(const Address& address) {
  const std::string ip = link::format_ip(address);
  return fmt::format("{}:{}", address.is_ipv4() ? ip : '[' + ip + ']', address.port);
}

}  // namespace tern
