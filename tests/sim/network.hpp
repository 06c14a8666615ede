#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "pmd_glue/link.hpp"
#include "sim/dice.hpp"
#include "support/pattern.hpp"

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
  /// The most frames that the port takes from one burst.
  std::size_t accepts = SIZE_MAX;
  /// Shorter frames are padded to this size, as Ethernet does.
  std::size_t pad_to = 0;

  void heal() { loss = duplicate = corrupt = reorder = 0; }
};

struct Packet {
  Address from;
  Address to;
  test::Buffer bytes;
};

class Network;

/// A host's port, as the production engine sees it.
class SimLink final : public link::Link {
 public:
  SimLink(Network& network, const Address& address, std::uint16_t max_frame)
      : network_(network), shape_{address, {max_frame, 1024}, 32} {}

  [[nodiscard]] Shape shape() const override { return shape_; }
  [[nodiscard]] const mem::MbufPool& pool() const override;
  std::unique_ptr<link::Queue> open_queue(Counters& counters) override;

  [[nodiscard]] Time next_arrival() const {
    return arriving_.empty() ? kNever : arriving_.begin()->first;
  }

  /// A real port is polled again at once, which frees what it last received.
  void finish_burst() { in_hand_.clear(); }

  /// Until then the port takes no frames.
  Time blocked_until{};

 private:
  friend class Network;
  class SimQueue;

  Network& network_;
  Shape shape_;
  std::multimap<Time, Packet> arriving_;
  std::vector<mem::Mbuf> in_hand_;
  /// When each queued frame will have left.
  std::deque<Time> departures_;
};

/// Carries frames between hosts in virtual time.
class Network {
 public:
  Network(const mem::MbufPool& pool, Dice& dice) : pool_(pool), dice_(dice) {}

  /// Hosts are 10.0.0.1, 10.0.0.2 and so on.
  SimLink& add_host(std::uint16_t max_frame);

  /// Delivers a packet at `time`, with no faults.
  void deliver(Packet packet, Time time);

  Conditions conditions;
  /// Sees each frame as it is sent, and may change it. Returning false drops it.
  std::function<bool(Packet&)> tap;

 private:
  friend class SimLink;

  void send(SimLink& from, Packet packet, Time now);

  const mem::MbufPool& pool_;
  Dice& dice_;
  std::deque<SimLink> hosts_;
};

}  // namespace tern::sim
