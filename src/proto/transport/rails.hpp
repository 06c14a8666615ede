// Which of a worker's links talks to which of a peer's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "mempool/datagram.hpp"
#include "proto/wire/greeting.hpp"

namespace tern::transport {

/// One of a worker's links. The worker has the same port on each.
struct Rail {
  /// With port 0.
  Address address;
  Carrier carrier = Carrier::udp;
  /// If this is not 0, the spare ports are only for peers whose addresses differ from ours within
  /// so many bits, and only once there is congestion.
  std::uint8_t subnet_bits = 0;
  /// UDP source ports besides the worker's own, which routers hash onto different paths.
  std::uint8_t spare_count = 0;
  std::array<std::uint16_t, kMaxSourcePorts - 1> spare_ports{};

  [[nodiscard]] std::size_t source_ports_to(const Address& peer) const;
  /// `plain` has the worker's own port.
  [[nodiscard]] std::uint16_t source_port(std::size_t index, const Route& plain) const {
    index %= source_ports_to(plain.to);
    return index == 0 ? plain.from_port : spare_ports[index - 1];
  }
};

wire::RailList list_rails(std::span<const Rail> rails);

/// The rail whose address shares the longest prefix with `address`, if any has its IP version.
std::optional<std::uint8_t> nearest_rail(std::span<const Rail> rails, const Address& address);

struct RailPairs {
  std::array<Route, 2 * kMaxRails> routes;
  std::size_t count = 0;
};

/// Starts with `first`, the handshake's route, and adds routes until every rail of either end that
/// can be in one is. Rails that are both unused pair first, nearest first.
RailPairs pair_rails(const Route& first, std::span<const Rail> ours, const wire::RailList& theirs);

}  // namespace tern::transport
