#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tern/address.hpp>
#include <tern/config.hpp>
#include <tern/counters.hpp>

#include "mempool/census.hpp"
#include "mempool/datagram.hpp"
#include "mempool/mbuf.hpp"
#include "mempool/memory_map.hpp"
#include "mempool/ring.hpp"

namespace tern::link {

/// What a link lacks to send to an address.
enum class Readiness : std::uint8_t { no_route, no_neighbour, ready };

/// Unreliable datagrams in bursts, for one thread at a time. Nothing here blocks.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Starts receiving on `port`, or on a free one if that is 0, and returns it. Throws Error.
  virtual std::uint16_t bind(std::uint16_t port) = 0;
  virtual void unbind(std::uint16_t port) = 0;
  /// A further port to send from, for as long as the queue lasts, or 0 if routers would not see it.
  virtual std::uint16_t open_source_port() { return 0; }

  /// Where frames to send come from.
  [[nodiscard]] virtual const mem::MbufPool& pool() const = 0;

  /// The frames that have arrived, valid until the next call. Also does the queue's own chores, so
  /// it must be called even when nothing is expected.
  virtual std::span<const Incoming> receive(Time now) = 0;

  /// Takes the first frames, to send or to drop and count, and returns how many. It may move
  /// express frames to the front. A frame that it holds back behind later ones is flattened first.
  virtual std::size_t transmit(std::span<Outgoing> frames, Time now) = 0;

  /// Makes the device free what it has sent, if it is called often enough.
  virtual void push_out(Time /*now*/) {}

  // For monitoring. These change nothing.

  [[nodiscard]] virtual Readiness readiness(const Address& /*to*/) { return Readiness::ready; }
  /// Frames that found this queue full, if they are not in the link's Health.
  [[nodiscard]] virtual std::uint64_t overruns() const { return 0; }
  /// Adds its pool, and the mbufs that it holds.
  virtual void count_mbufs(mem::Census& census) const { census.add_pool(pool().get()); }
};

/// While this exists, a device can read some of the application's memory.
struct Mapping {
  explicit Mapping(const mem::DeviceMemory& of) : memory(of) {}
  virtual ~Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  mem::DeviceMemory memory;
};

inline constexpr unsigned kSteeredBits = 6;

/// The engine, of `engines`, whose workers may have this port. NICs can steer by it.
constexpr std::size_t home_of(std::uint16_t port, std::size_t engines) {
  return port % (1U << kSteeredBits) % engines;
}

/// An open device, or an address of the kernel's.
class Link {
 public:
  struct Shape {
    /// The link's IP address, with port 0.
    Address address;
    LinkTraits traits;
    /// How many frames are best sent at once.
    std::size_t burst = 0;
    /// Bytes that the link puts before a frame, in its mbuf.
    std::uint16_t header_bytes = 0;
    /// How many empty polls are over so soon that one reading of the clock does for all.
    unsigned quick_polls = 1;
    Carrier carrier = Carrier::udp;
    /// Addresses that differ from ours within so many of their 128 bits are beyond a router. 0 if
    /// none is.
    std::uint8_t subnet_bits = 0;
    /// The device's NUMA node.
    int socket = SOCKET_ID_ANY;
    /// Whether it has a queue for every worker, rather than one for each engine.
    bool cheap_queues = false;
    /// How many engines send from one pool, and how many may be handed frames in its mbufs.
    unsigned pool_sharers = 1;
    unsigned pool_holders = 1;
  };

  /// What the device says of itself.
  struct Health {
    std::string device{};
    bool has_carrier = true;
    std::uint64_t overruns = 0;
    std::uint64_t no_mbuf = 0;
    std::uint64_t receive_errors = 0;
    std::uint64_t send_errors = 0;
  };

  virtual ~Link() = default;

  [[nodiscard]] virtual Shape shape() const = 0;
  /// The next queue, which counts its drops in `counters`. There are `Settings::engines`, or with
  /// cheap queues any number. Throws Error.
  virtual std::unique_ptr<Queue> open_queue(Counters& counters) = 0;

  /// Any thread may call these two, while the queues are in use.
  [[nodiscard]] virtual Health health() const { return {}; }
  [[nodiscard]] virtual mem::RingLevels rings() const { return {}; }

  /// Null if the link would copy from that memory anyway. It may leave the edges out. Throws Error.
  virtual std::unique_ptr<Mapping> map(mem::Bytes /*memory*/) { return nullptr; }
  /// The mappings that frames may point into.
  mem::MemoryMap mapped;

  /// Context::feed() and Context::drain(). Only a guest with no queue of the port's has any use for
  /// them.
  virtual std::size_t feed(std::span<rte_mbuf*> packets) { return packets.size(); }
  virtual std::size_t drain(std::span<rte_mbuf*> /*room*/) { return 0; }
};

using Links = std::vector<std::unique_ptr<Link>>;

/// Opens the links that `description` names, as in Config::link. Throws Error.
Links open_links(std::string_view description, const Settings& settings);
Address first_address(std::string_view description);
bool names_a_guest(std::string_view description);

}  // namespace tern::link
