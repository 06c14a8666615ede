#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <tern/address.hpp>
#include <tern/config.hpp>
#include <tern/counters.hpp>

#include "mempool/datagram.hpp"
#include "mempool/mbuf.hpp"

namespace tern::link {

/// Unreliable datagrams in bursts, for one thread at a time. Nothing here blocks.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Starts receiving on `port`, or on a free one if that is 0, and returns it. Throws Error.
  virtual std::uint16_t bind(std::uint16_t port) = 0;
  virtual void unbind(std::uint16_t port) = 0;

  /// The frames that have arrived, valid until the next call. Also does the queue's own chores, so
  /// it must be called even when nothing is expected.
  virtual std::span<const Incoming> receive(Time now) = 0;

  /// Takes the first frames, to send or to drop and count, and returns how many.
  virtual std::size_t transmit(std::span<Outgoing> frames, Time now) = 0;
};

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
  };

  virtual ~Link() = default;

  [[nodiscard]] virtual Shape shape() const = 0;
  /// Where frames to send come from.
  [[nodiscard]] virtual const mem::MbufPool& pool() const = 0;
  /// Another queue, or null if the link has no more. It counts its drops in `counters`.
  virtual std::unique_ptr<Queue> open_queue(Counters& counters) = 0;
};

/// Opens the link that `description` names, as in Config::link. Throws Error.
std::unique_ptr<Link> open_link(std::string_view description, const Settings& settings);

}  // namespace tern::link
