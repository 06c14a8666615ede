#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "pmd_glue/ethdev/neighbours.hpp"
#include "pmd_glue/ethdev/packet.hpp"
#include "pmd_glue/ethdev/port.hpp"
#include "pmd_glue/link.hpp"

namespace tern::link {

/// Our place in the IP network, in network order.
struct Subnet {
  Ipv4 ip = 0;
  Ipv4 mask = 0;
  /// 0 if there is none.
  Ipv4 gateway = 0;

  [[nodiscard]] bool contains(Ipv4 other) const { return ((other ^ ip) & mask) == 0; }
};

/// A small IPv4 host on one queue pair of a port: UDP for the workers, ARP and ping for the rest.
class EthdevQueue final : public Queue {
 public:
  static constexpr std::uint16_t kBurst = 32;

  EthdevQueue(const Port& port, const Subnet& subnet, std::size_t neighbours, Counters& counters);

  std::uint16_t bind(std::uint16_t port) override;
  void unbind(std::uint16_t port) override { bound_.reset(port); }
  std::span<const Incoming> receive(Time now) override;
  std::size_t transmit(std::span<Outgoing> frames, Time now) override;

 private:
  // Packets that we own, in the form that the driver takes.
  class Packets {
   public:
    Packets() = default;
    ~Packets() { free_all(); }
    Packets(const Packets&) = delete;
    Packets& operator=(const Packets&) = delete;

    [[nodiscard]] std::uint16_t size() const { return size_; }
    [[nodiscard]] bool full() const { return size_ == mbufs_.size(); }
    [[nodiscard]] std::span<rte_mbuf*> all() { return {mbufs_.data(), size_}; }
    void add(rte_mbuf* packet) { mbufs_[size_++] = packet; }
    void receive(std::uint16_t port);
    void transmit(std::uint16_t port);
    void move_all_to(Packets& other);
    void free_all();

   private:
    std::uint16_t size_ = 0;
    std::array<rte_mbuf*, 4 * std::size_t{kBurst}> mbufs_{};
  };

  struct Unresolved {
    Outgoing outgoing;
    Time since;
  };

  void do_chores(Time now);
  std::span<const Incoming> sort_received(Time now);
  void send(Outgoing& outgoing);
  bool find_route(Outgoing& outgoing, Time now);
  void retry_unresolved(Time now);
  void handle_other(PacketKind kind, rte_mbuf*& packet, Time now);
  void handle_arp(mem::Bytes packet, Time now);
  void send_arp(const Arp& arp);

  const Port& port_;
  Subnet subnet_;
  Station own_;
  Counters& counters_;

  // The route of the latest frame, which is nearly always that of the next.
  Route route_;
  Time route_valid_until_{};
  HeaderTemplate headers_;

  Packets outgoing_;
  Packets received_;
  /// For our own address: they never reach the port.
  Packets looped_;
  std::array<Incoming, 3 * std::size_t{kBurst}> datagrams_;
  std::vector<Unresolved> unresolved_;
  Neighbours neighbours_;
  std::bitset<UINT16_MAX + 1> bound_;
};

}  // namespace tern::link
