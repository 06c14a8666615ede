#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>

#include "pmd_glue/ethdev/discovery.hpp"
#include "pmd_glue/ethdev/exchange.hpp"
#include "pmd_glue/ethdev/neighbours.hpp"
#include "pmd_glue/ethdev/steering.hpp"
#include "pmd_glue/ethdev/transmitter.hpp"
#include "pmd_glue/link.hpp"
#include "pmd_glue/waiting_frames.hpp"

namespace tern::link {

/// A small IP host on one queue pair of a port: UDP for the workers, and neighbour discovery and
/// ping for the rest. The port's queues share an address, and nothing that they write to.
class EthdevQueue final : public Queue {
 public:
  /// Throws Error.
  EthdevQueue(const Port& port, std::uint16_t index, const Interface& interface, Exchange& exchange,
              std::size_t neighbours, Counters& counters);
  ~EthdevQueue() override;
  EthdevQueue(const EthdevQueue&) = delete;
  EthdevQueue& operator=(const EthdevQueue&) = delete;

  std::uint16_t bind(std::uint16_t port) override;
  void unbind(std::uint16_t port) override;
  std::uint16_t open_source_port() override;
  [[nodiscard]] const mem::MbufPool& pool() const override { return pool_; }
  std::span<const Incoming> receive(Time now) override;
  std::size_t transmit(std::span<Outgoing> frames, Time now) override;
  void push_out(Time now) override { transmitter_.push_out(interface_, pool_, now); }
  [[nodiscard]] Readiness readiness(const Address& to) override;
  void count_mbufs(mem::Census& census) const override;

 private:
  static constexpr std::size_t kBurst = Packets::kBurst;

  void do_chores(Time now);
  void take_hand_offs();
  void watch_carrier(Time now);
  std::span<const Incoming> sort_received(Time now);
  void hand_over(rte_mbuf* packet, std::size_t to);
  void handle_other(PacketKind kind, const rte_mbuf& packet, const Incoming& message,
                    bool from_sibling, Time now);
  void handle_discovery(const Discovery& discovery, const rte_mbuf& packet, bool from_sibling,
                        Time now);

  void send(Outgoing& outgoing);
  void send_irregular(Outgoing& outgoing);
  void send_back(Outgoing& outgoing);
  bool find_route(const Route& route, Time now);
  /// Sends what `write(mem::Mbuf&)` makes, if there is room.
  template <class Write>
  void send_own(Write write);

  std::uint16_t port_id_;
  std::uint16_t device_queue_;
  std::uint16_t index_;
  std::uint16_t queues_;
  /// Null if the packets come from the port.
  PacketRing* from_application_;
  /// Chores are also due whenever there is something to free, send or retry.
  Time chores_due_{};
  Interface interface_;
  const mem::MbufPool& pool_;
  Counters& counters_;

  // The host of the latest frame, which is nearly always that of the next.
  __uint128_t routed_to_ = 0;
  Time route_valid_until_{};
  bool route_is_irregular_ = false;
  HeaderTemplate headers_;

  Transmitter transmitter_;
  Packets received_;
  /// How many of those, at the start, other queues handed over.
  std::size_t from_siblings_ = 0;
  /// For our own address: they never reach the port.
  Packets looped_;
  std::array<Incoming, Packets::kCapacity> datagrams_;
  WaitingFrames unresolved_;
  Neighbours neighbours_;

  const Port& port_;
  Exchange& exchange_;
  std::size_t next_sibling_ = 0;
  Time carrier_check_{};
  /// The ports bound here.
  std::map<std::uint16_t, std::optional<FlowRule>> bound_;
};

}  // namespace tern::link
