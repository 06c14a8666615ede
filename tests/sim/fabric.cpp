#include "sim/fabric.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <array>
#include <bit>
#include <utility>

namespace tern::sim {
namespace {

constexpr int kWiresOneWay = 4;

std::uint64_t flow_hash(const Packet& packet, std::uint64_t seed) {
  const std::array flow{packet.from, packet.to};
  const auto key = std::bit_cast<std::array<unsigned char, 16>>(std::array{seed, seed});
  std::array<unsigned char, 8> hash{};
  crypto_shorthash_siphash24(hash.data(), reinterpret_cast<const unsigned char*>(flow.data()),
                             sizeof flow, key.data());
  return std::bit_cast<std::uint64_t>(hash);
}

}  // namespace

Fabric::Fabric(const Shape& shape)
    : shape_(shape),
      to_spines_(shape.leaves * shape.spines, {shape.gbit_per_s}),
      to_leaves_(to_spines_),
      to_hosts_(shape.leaves * shape.hosts_per_leaf, {shape.gbit_per_s}) {}

void Fabric::set_spine_rate(std::size_t spine, double gbit_per_s) {
  for (std::size_t port = spine; port < to_spines_.size(); port += shape_.spines) {
    to_spines_[port].gbit_per_s = to_leaves_[port].gbit_per_s = gbit_per_s;
  }
}

void Fabric::enter(Packet packet, Time time, Duration late) {
  ++totals_.entered;
  const bool is_local = packet.from.ip[kLeafByte] == packet.to.ip[kLeafByte];
  hops_.emplace(time + (shape_.delay / kWiresOneWay),
                Hop{std::move(packet), is_local ? Place::last_leaf : Place::first_leaf, late});
}

Fabric::Port& Fabric::port_for(const Hop& hop) {
  const Packet& packet = hop.packet;
  if (hop.place == Place::last_leaf) {
    return port_to_host(host_index(packet.to, shape_.hosts_per_leaf));
  }
  const std::size_t spine = flow_hash(packet, shape_.hash_seed) % shape_.spines;
  return hop.place == Place::first_leaf
             ? to_spines_.at((packet.from.ip[kLeafByte] * shape_.spines) + spine)
             : to_leaves_.at((packet.to.ip[kLeafByte] * shape_.spines) + spine);
}

std::optional<Fabric::Exit> Fabric::take_hop() {
  auto entry = hops_.extract(hops_.begin());
  Hop& hop = entry.mapped();
  Port& port = port_for(hop);
  const auto waiting = static_cast<std::size_t>(port.bytes_waiting(entry.key()));
  const std::size_t bytes = hop.packet.bytes.size() + kOverhead;
  if (waiting + bytes > shape_.port_bytes) {
    ++totals_.dropped;
    return std::nullopt;
  }
  hop.packet.marked |= waiting > shape_.mark_bytes;
  port.free_at =
      std::max<ExactTime>(port.free_at, entry.key()) + time_on_wire(bytes, port.gbit_per_s);
  entry.key() = std::chrono::ceil<Time>(port.free_at) + (shape_.delay / kWiresOneWay);
  if (hop.place == Place::last_leaf) {
    return Exit{std::move(hop.packet), entry.key() + hop.late};
  }
  hop.place = hop.place == Place::first_leaf ? Place::spine : Place::last_leaf;
  hops_.insert(std::move(entry));
  return std::nullopt;
}

}  // namespace tern::sim
