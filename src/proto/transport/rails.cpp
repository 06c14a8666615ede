#include "proto/transport/rails.hpp"

#include <algorithm>
#include <utility>

#include "mempool/prefix.hpp"

namespace tern::transport {
namespace {

// 0 if they cannot talk, and otherwise more for a longer common prefix.
int nearness(const Address& a, const Address& b) {
  return a.is_ipv4() == b.is_ipv4() ? 1 + common_prefix(a, b) : 0;
}

}  // namespace

std::size_t Rail::source_ports_to(const Address& peer) const {
  return spare_count == 0 || (subnet_bits != 0 && nearness(address, peer) > subnet_bits)
             ? 1
             : spare_count + 1U;
}

wire::RailList list_rails(std::span<const Rail> rails) {
  wire::RailList list;
  for (const Rail& rail : rails) {
    list.add({rail.address.ip, rail.carrier,
              static_cast<std::uint8_t>(rail.source_ports_to(rail.address))});
  }
  return list;
}

std::optional<std::uint8_t> nearest_rail(std::span<const Rail> rails, const Address& address) {
  const auto nearness_of = [&](const Rail& rail) { return nearness(rail.address, address); };
  const auto nearest = std::ranges::max_element(rails, {}, nearness_of);
  return nearness_of(*nearest) != 0
             ? std::optional(static_cast<std::uint8_t>(nearest - rails.begin()))
             : std::nullopt;
}

RailPairs pair_rails(const Route& first, std::span<const Rail> ours, const wire::RailList& theirs) {
  RailPairs pairs{{first}, 1};
  // A peer with one link lists none.
  const wire::RailEntry only{first.to.ip, ours[first.rail].carrier};
  const std::span<const wire::RailEntry> remote =
      theirs.entries().size() > 1 ? theirs.entries() : std::span(&only, 1);
  while (pairs.count < pairs.routes.size()) {
    const std::span<const Route> used = std::span(pairs.routes).first(pairs.count);
    std::pair<int, int> best{0, 0};
    for (std::size_t rail = 0; rail < ours.size(); ++rail) {
      for (const wire::RailEntry& entry : remote) {
        const Address to{entry.ip, first.to.port};
        const std::pair merit{(std::ranges::contains(used, rail, &Route::rail) ? 0 : 1) +
                                  (std::ranges::contains(used, to, &Route::to) ? 0 : 1),
                              nearness(ours[rail].address, to)};
        // Another host's loopback address would be our own.
        const bool is_theirs = to.is_host() && (!to.is_loopback() || first.to.is_loopback());
        if (entry.carrier == ours[rail].carrier && is_theirs && merit.first != 0 &&
            merit.second != 0 && merit > best) {
          best = merit;
          pairs.routes[pairs.count] = {to, first.from_port, first.single_frames,
                                       static_cast<std::uint8_t>(rail)};
        }
      }
    }
    if (best.first == 0) {
      break;
    }
    ++pairs.count;
  }
  return pairs;
}

}  // namespace tern::transport
