#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mempool/ring.hpp"
#include "pmd_glue/ethdev/port.hpp"

namespace tern::link {

/// Packets on their way from one thread to another. It frees those that are left.
class PacketRing {
 public:
  explicit PacketRing(int socket) : ring_(kSlots, socket) {}
  ~PacketRing();
  PacketRing(const PacketRing&) = delete;
  PacketRing& operator=(const PacketRing&) = delete;

  /// These return how many, from the start of the span.
  [[nodiscard]] std::size_t push(std::span<rte_mbuf* const> packets);
  [[nodiscard]] std::size_t pop(std::span<rte_mbuf*> room) { return ring_.pop(room); }

  [[nodiscard]] mem::RingLevel level(std::string role) const {
    return ring_.level(std::move(role));
  }

  static constexpr unsigned kSlots = 1024;

 private:
  mem::Ring<rte_mbuf*> ring_;
};

/// The rings between a port's queues, and to and from an application that moves the packets itself.
/// Each has one producer and one consumer. A port with one queue of its own has none.
class Exchange {
 public:
  /// Throws Error.
  explicit Exchange(const Port& port);

  /// The ring on which queue `to` gets packets from queue `from`; null for its own.
  [[nodiscard]] PacketRing* between(std::size_t from, std::size_t to) const {
    return between_[(from * queues_) + to].get();
  }
  /// Null unless the application moves the packets.
  [[nodiscard]] PacketRing* from_application(std::size_t queue) const { return fed_[queue].get(); }
  [[nodiscard]] PacketRing* to_application(std::size_t queue) const {
    return drained_[queue].get();
  }

  [[nodiscard]] mem::RingLevels levels() const;
  /// How many of the packets in the rings came from this queue's pool.
  [[nodiscard]] std::uint64_t packets_of(std::size_t queue) const;

  /// As the first queue last saw it.
  std::atomic<bool> has_carrier{true};
  /// Which UDP ports are bound, on any queue.
  std::vector<std::atomic<bool>> bound = std::vector<std::atomic<bool>>(UINT16_MAX + 1);
  /// Packets from the application that found their ring full, until a queue counts them.
  std::atomic<std::uint64_t> overflows{0};

 private:
  [[nodiscard]] mem::RingLevels levels_of(std::size_t queue) const;

  std::size_t queues_;
  std::vector<std::unique_ptr<PacketRing>> between_;
  std::vector<std::unique_ptr<PacketRing>> fed_;
  std::vector<std::unique_ptr<PacketRing>> drained_;
};

}  // namespace tern::link
