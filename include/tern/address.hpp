#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace tern {

/// The port that the tools listen on, and that an address without one means.
inline constexpr std::uint16_t kDefaultPort = 8376;

/// Where a worker can be reached, on any link. A plain value: copy it or send it as bytes.
struct Address {
  /// In network order. An IPv4 address is held as ::ffff:a.b.c.d.
  std::array<std::uint8_t, 16> ip{};
  std::uint16_t port = 0;

  /// Reads "A.B.C.D", "A.B.C.D:PORT", an IPv6 address, or "[IPv6]:PORT". Throws Error.
  static Address parse(std::string_view text);

  /// `ipv4` is in network order, as in a packet.
  static Address from_ipv4(std::uint32_t ipv4, std::uint16_t port) noexcept {
    Address address;
    address.assign_ipv4(ipv4, port);
    return address;
  }

  void assign_ipv4(std::uint32_t ipv4, std::uint16_t new_port) noexcept {
    std::memcpy(ip.data(), "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
    std::memcpy(&ip[12], &ipv4, sizeof ipv4);
    port = new_port;
  }

  [[nodiscard]] bool is_ipv4() const noexcept { return *this == from_ipv4(ipv4(), port); }
  /// False for 0.0.0.0 and ::, which name nobody.
  [[nodiscard]] bool is_host() const noexcept {
    return is_ipv4() ? ipv4() != 0 : ip != decltype(ip){};
  }

  [[nodiscard]] bool is_loopback() const noexcept {
    return is_ipv4() ? ip[12] == 127
                     : ip == decltype(ip){0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  }

  /// In network order.
  [[nodiscard]] std::uint32_t ipv4() const noexcept {
    std::uint32_t value = 0;
    std::memcpy(&value, &ip[12], sizeof value);
    return value;
  }

  bool operator==(const Address& other) const noexcept {
    return std::memcmp(ip.data(), other.ip.data(), sizeof ip) == 0 && port == other.port;
  }
};

/// "A.B.C.D:PORT" or "[IPv6]:PORT".
std::string to_string(const Address& address);

}  // namespace tern
