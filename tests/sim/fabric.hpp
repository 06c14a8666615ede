#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "mempool/datagram.hpp"
#include "sim/packet.hpp"

namespace tern::sim {

/// A leaf-spine of store-and-forward switches, with a drop-tail queue at each output port. A leaf
/// picks a spine by a hash of the addresses and ports.
class Fabric {
 public:
  /// UDP, IPv4 and Ethernet, with its preamble, checksum and gap.
  static constexpr std::size_t kOverhead = 66;

  struct Shape {
    std::size_t leaves = 2;
    std::size_t hosts_per_leaf = 1;
    std::size_t spines = 8;
    double gbit_per_s = 100;
    /// One way, between hosts on different leaves, over four wires.
    Duration delay = std::chrono::microseconds(5);
    std::size_t port_bytes = std::size_t{1} << 20U;
    /// A port marks the frames that find more than this waiting.
    std::size_t mark_bytes = std::size_t{200} << 10U;
    std::uint64_t hash_seed = 0;
  };

  struct Port {
    double gbit_per_s;
    ExactTime free_at{};

    [[nodiscard]] double bytes_waiting(Time now) const {
      return std::max((free_at - now).count(), 0.0) * gbit_per_s / 8;
    }
  };

  struct Totals {
    std::uint64_t entered = 0;
    std::uint64_t dropped = 0;
  };

  explicit Fabric(const Shape& shape);

  /// The frame's last bit left its host at `time`. It is held for `late` at the end of its way.
  void enter(Packet packet, Time time, Duration late);

  [[nodiscard]] Time next_hop() const { return hops_.empty() ? kNever : hops_.begin()->first; }
  struct Exit {
    Packet packet;
    Time time;
  };
  /// Returns the frame if the next stop is its host.
  std::optional<Exit> take_hop();

  [[nodiscard]] Port& port_to_host(std::size_t host) { return to_hosts_.at(host); }
  /// Slows every link of one spine.
  void set_spine_rate(std::size_t spine, double gbit_per_s);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  enum class Place : std::uint8_t { first_leaf, spine, last_leaf };

  struct Hop {
    Packet packet;
    Place place;
    Duration late;
  };

  [[nodiscard]] Port& port_for(const Hop& hop);

  Shape shape_;
  Totals totals_;
  /// Both by leaf, then by spine.
  std::vector<Port> to_spines_;
  std::vector<Port> to_leaves_;
  std::vector<Port> to_hosts_;
  std::multimap<Time, Hop> hops_;
};

}  // namespace tern::sim
