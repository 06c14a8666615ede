#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "pmd_glue/link.hpp"
#include "sim/dice.hpp"
#include "sim/fabric.hpp"

namespace tern::sim {

using namespace std::chrono_literals;

/// The same for every host's port.
struct Conditions {
  double loss = 0;
  double duplicate = 0;
  double corrupt = 0;
  /// The chance that a frame takes up to `jitter` longer.
  double reorder = 0;
  Duration jitter = 20us;
  Duration delay = 5us;
  double gbit_per_s = 100;
  /// Frames that can wait for the wire; more are dropped.
  std::size_t queue_frames = 1024;
  /// A full port takes no more, as a NIC does, rather than dropping.
  bool pushes_back = false;
  /// What a frame takes on the wire beyond its own bytes.
  std::size_t overhead = 0;
  /// The most frames that the port takes from one burst.
  std::size_t accepts = SIZE_MAX;
  /// Shorter frames are padded to this size, as Ethernet does.
  std::size_t pad_to = 0;
};

/// How one rail differs from the conditions, for every host.
struct RailConditions {
  double share_of_rate = 1;
  Duration extra_delay{};
  /// A hop drops longer frames, and tells nobody.
  std::size_t largest_frame = SIZE_MAX;
  bool cut = false;
};

class Network;

/// A host's port, as the production engine sees it.
class SimLink final : public link::Link {
 public:
  SimLink(Network& network, const Address& address, std::uint16_t max_frame)
      : network_(network), shape_{address, {max_frame, 1024}, 32} {
    shape_.subnet_bits = kLeafBits;
  }

  [[nodiscard]] Shape shape() const override { return shape_; }
  std::unique_ptr<link::Queue> open_queue(Counters& counters) override;

  [[nodiscard]] Time next_arrival() const {
    return arriving_.empty() ? kNever : arriving_.begin()->first;
  }

  /// A real port is polled again at once, which frees what it last received.
  void finish_burst() { in_hand_.clear(); }

  /// Until then the port takes no frames.
  Time blocked_until{};

  /// Told when each frame for this port will arrive.
  std::function<void(Time)> on_arrival;

  /// Lets frames point into any buffer.
  void map_all_memory() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only compared.
    const auto* first = reinterpret_cast<const std::byte*>(RTE_PGSIZE_4K);
    mapped.add({{first, std::size_t{1} << 56U}});
  }
  /// The driver frees a sent mbuf only after this many more.
  std::size_t frees_after = 0;
  /// Whether an mbuf that the driver holds points into `buffer`.
  [[nodiscard]] bool points_into(mem::Bytes buffer) const;
  /// As when the port is stopped.
  void free_sent() { sent_.clear(); }

 private:
  friend class Network;
  class SimQueue;

  Network& network_;
  Shape shape_;
  std::multimap<Time, Packet> arriving_;
  std::vector<mem::Mbuf> in_hand_;
  std::deque<mem::Mbuf> sent_;
  /// When each queued frame will have left.
  std::deque<ExactTime> departures_;
};

/// Carries frames between hosts in virtual time.
class Network {
 public:
  Network(const mem::MbufPool& pool, Dice& dice) : pool_(pool), dice_(dice) {}

  /// Hosts are 10.0.0.1, 10.0.0.2 and so on, 10.0.1.1 on the second rail, and 10.1.0.1 on a
  /// fabric's second leaf.
  std::vector<SimLink*> add_host(std::uint16_t max_frame, std::size_t rail_count);

  /// Ends every fault but the conditions' limits.
  void heal();

  /// Delivers a packet at `time`, with no faults.
  void deliver(Packet packet, Time time);

  /// When a frame next reaches a switch, and moving it on from there.
  [[nodiscard]] Time next_hop() const { return fabric ? fabric->next_hop() : kNever; }
  void take_hop();

  /// Set it before adding hosts. Without one, a wire joins every two.
  std::optional<Fabric> fabric;
  Conditions conditions;
  std::array<RailConditions, kMaxRails> rails;
  /// Sees each frame as it is sent, and may change it. Returning false drops it.
  std::function<bool(Packet&)> tap;

 private:
  friend class SimLink;

  [[nodiscard]] std::size_t hosts_per_leaf() const;
  [[nodiscard]] std::size_t room_at(SimLink& link, Time now) const;
  void send(SimLink& from, Packet packet, Time now);

  const mem::MbufPool& pool_;
  Dice& dice_;
  std::deque<std::deque<SimLink>> hosts_;
};

}  // namespace tern::sim
