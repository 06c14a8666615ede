#include "pmd_glue/ethdev/ethdev_queue.hpp"

#include <fmt/core.h>
#include <rte_ethdev.h>
#include <sodium/randombytes.h>

#include <algorithm>
#include <bit>
#include <chrono>

#include <tern/status.hpp>

#include "pmd_glue/log.hpp"

namespace tern::link {
namespace {

// How often a route in steady use is checked against the neighbour cache.
constexpr Duration kRouteLifetime = std::chrono::milliseconds(100);
constexpr Duration kCarrierCheck = std::chrono::milliseconds(100);

constexpr std::uint32_t kFirstFreePort = 32768;
constexpr std::uint32_t kFreePorts = 32768;

}  // namespace

template <class Write>
void EthdevQueue::send_own(Write write) {
  if (mem::Mbuf packet = pool_.allocate(); packet && !transmitter_.full()) {
    write(packet);
    if (packet.size() != 0) {
      transmitter_.add(std::move(packet));
    }
  }
}

EthdevQueue::EthdevQueue(const Port& port, std::uint16_t index, const Interface& interface,
                         Exchange& exchange, std::size_t neighbours, Counters& counters)
    : port_id_(port.id()),
      device_queue_(port.first_queue().value_or(0) + index),
      index_(index),
      queues_(port.queues()),
      from_application_(exchange.from_application(index)),
      interface_(interface),
      pool_(port.pool(index)),
      counters_(counters),
      transmitter_(port, index, exchange.to_application(index), counters),
      unresolved_(counters),
      neighbours_(neighbours, port.socket()),
      port_(port),
      exchange_(exchange) {
  // Virtual ports get a new MAC address at each start; tell those who knew the old one.
  if (index == 0) {
    send_own([&](mem::Mbuf& packet) { write_announcement(packet, interface_); });
  }
}

EthdevQueue::~EthdevQueue() {
  for (const auto& [port, rule] : bound_) {
    exchange_.bound[port] = false;
  }
}

std::uint16_t EthdevQueue::bind(std::uint16_t port) {
  const auto is_free = [&](std::uint16_t candidate) {
    return home_of(candidate, queues_) == index_ && !bound_.contains(candidate);
  };
  // At random, so that a restarted process is unlikely to meet frames meant for the last one.
  const std::uint32_t start = randombytes_uniform(kFreePorts);
  for (std::uint32_t i = 0; port == 0 && i < kFreePorts; ++i) {
    const auto candidate = static_cast<std::uint16_t>(kFirstFreePort + ((start + i) % kFreePorts));
    port = is_free(candidate) ? candidate : 0;
  }
  if (port == 0 || !is_free(port)) {
    throw Error(Status::system_error, fmt::format("cannot bind UDP {}: Address already in use",
                                                  to_string(Address{interface_.own.ip, port})));
  }
  std::optional<FlowRule>& rule = bound_[port];
  if (queues_ > 1 && port_.is_ours()) {
    rule.emplace(port_id_, interface_, port, device_queue_);
  }
  exchange_.bound[port] = true;
  return port;
}

// Nothing that arrives there matters, so it is not bound.
std::uint16_t EthdevQueue::open_source_port() {
  return static_cast<std::uint16_t>(kFirstFreePort + randombytes_uniform(kFreePorts));
}

void EthdevQueue::unbind(std::uint16_t port) {
  exchange_.bound[port] = false;
  bound_.erase(port);
}

Readiness EthdevQueue::readiness(const Address& to) {
  const std::optional<Ip> next_hop = interface_.next_hop(to.ip);
  if (!next_hop) {
    return Readiness::no_route;
  }
  return to.ip == interface_.own.ip || neighbours_.knows(*next_hop) ? Readiness::ready
                                                                    : Readiness::no_neighbour;
}

void EthdevQueue::count_mbufs(mem::Census& census) const {
  census.add_pool(pool_.get(), port_.most_mbufs_in_driver());
  received_.count_mbufs(census, mem::Census::receiving);
  looped_.count_mbufs(census, mem::Census::sending);
  transmitter_.count_mbufs(census);
  unresolved_.count_mbufs(census);
  census.add_count(mem::Census::in_rings, pool_.get(), exchange_.packets_of(index_));
}

std::span<const Incoming> EthdevQueue::receive(Time now) {
  if ((received_.size() | transmitter_.waiting()) != 0 || now >= chores_due_) {
    do_chores(now);
  }
  received_.grow(
      from_application_ == nullptr
          ? rte_eth_rx_burst(port_id_, device_queue_, received_.room(kBurst).data(), kBurst)
          : from_application_->pop(received_.room(kBurst)));
  return received_.size() != 0 ? sort_received(now) : std::span<const Incoming>();
}

[[gnu::noinline]] void EthdevQueue::do_chores(Time now) {
  received_.free_all();
  from_siblings_ = 0;
  if (now >= chores_due_) [[unlikely]] {
    take_hand_offs();
    watch_carrier(now);
    unresolved_.retry(now, [&](Outgoing& outgoing) {
      const bool can_go = !transmitter_.full() && find_route(outgoing.route, now);
      if (can_go) {
        send(outgoing);
      }
      return can_go;
    });
    chores_due_ = queues_ > 1 || !unresolved_.empty() ? Time{} : carrier_check_;
  }
  transmitter_.flush(now);
}

void EthdevQueue::take_hand_offs() {
  // Each sibling gets to be first in turn.
  next_sibling_ = next_sibling_ + 1 < queues_ ? next_sibling_ + 1 : 0;
  for (std::size_t i = 0; i < queues_ && received_.size() < kBurst; ++i) {
    const std::size_t from = next_sibling_ + i - (next_sibling_ + i < queues_ ? 0 : queues_);
    if (PacketRing* ring = exchange_.between(from, index_)) {
      received_.grow(ring->pop(received_.room(kBurst - received_.size())));
    }
  }
  from_siblings_ = received_.size();
  std::ranges::copy(looped_.all(), received_.room(looped_.size()).begin());
  received_.grow(looped_.size());
  looped_.forget_first(looped_.size());
}

// Asking for the carrier is not safe from several threads, or beside an application that may.
void EthdevQueue::watch_carrier(Time now) {
  if (now < carrier_check_) {
    return;
  }
  carrier_check_ = now + kCarrierCheck;
  counters_.link_dropped_hand_off += exchange_.overflows.exchange(0, std::memory_order_relaxed);
  rte_eth_link state{};
  if (index_ != 0 || !port_.is_ours() || rte_eth_link_get_nowait(port_id_, &state) != 0 ||
      exchange_.has_carrier == (state.link_status == RTE_ETH_LINK_UP)) {
    return;
  }
  exchange_.has_carrier = !exchange_.has_carrier;
  log(RTE_LOG_NOTICE, "port {} is {}", port_id_, exchange_.has_carrier ? "up" : "down");
  if (exchange_.has_carrier) {
    // The cable may now be in another switch port.
    send_own([&](mem::Mbuf& packet) { write_announcement(packet, interface_); });
  } else {
    ++counters_.link_downs;
  }
}

[[gnu::noinline, gnu::flatten, gnu::hot]] std::span<const Incoming> EthdevQueue::sort_received(
    Time now) {
  if (capture::is_running()) [[unlikely]] {
    capture::add_ethernet(capture::Direction::in, received_.all().subspan(from_siblings_));
  }
  std::size_t count = 0;
  for (rte_mbuf*& packet : received_.all()) {
    Incoming& datagram = datagrams_[count];
    const PacketKind kind = rte_pktmbuf_linearize(packet) == 0
                                ? classify(*packet, interface_, datagram)
                                : PacketKind::malformed;
    if (kind != PacketKind::udp) [[unlikely]] {
      const auto position = static_cast<std::size_t>(&packet - received_.all().data());
      handle_other(kind, *packet, datagram, position < from_siblings_, now);
    } else if (queues_ == 1 || home_of(datagram.to_port, queues_) == index_) [[likely]] {
      datagram.mbuf = packet;
      ++count;
    } else {
      ++counters_.link_hand_offs;
      hand_over(std::exchange(packet, nullptr), home_of(datagram.to_port, queues_));
    }
  }
  return {datagrams_.data(), count};
}

[[gnu::noinline]] void EthdevQueue::hand_over(rte_mbuf* packet, std::size_t to) {
  if (packet == nullptr || exchange_.between(index_, to)->push({&packet, 1}) == 0) {
    rte_pktmbuf_free(packet);
    ++counters_.link_dropped_hand_off;
  }
}

[[gnu::noinline]] void EthdevQueue::handle_other(PacketKind kind, const rte_mbuf& packet,
                                                 const Incoming& message, bool from_sibling,
                                                 Time now) {
  if (const std::optional<Discovery> discovery =
          read_discovery(kind, packet, message, interface_)) {
    handle_discovery(*discovery, packet, from_sibling, now);
  } else if (kind == PacketKind::icmp && is_echo_request(message, interface_)) {
    send_own([&](mem::Mbuf& reply) {
      ++(write_echo_reply(reply, packet, message, interface_) ? counters_.link_echo_replies
                                                              : counters_.link_dropped_foreign);
    });
  } else if (kind == PacketKind::ip_fragment) {
    ++counters_.link_dropped_ip_fragment;
  } else if (kind == PacketKind::malformed || kind == PacketKind::arp) {
    ++counters_.link_dropped_malformed;
  } else {
    ++counters_.link_dropped_foreign;
  }
  transmitter_.flush(now);
}

void EthdevQueue::handle_discovery(const Discovery& discovery, const rte_mbuf& packet,
                                   bool from_sibling, Time now) {
  const Ip& own = interface_.own.ip;
  const bool for_us = discovery.target == own && discovery.sender.ip != own;
  if (Address{discovery.sender.ip}.is_host()) {
    neighbours_.learn(discovery.sender, for_us, now);
    route_valid_until_ = {};
  }
  if (from_sibling) {
    return;
  }
  // Each queue has its own cache, and the NIC gives these to just one.
  for (std::size_t to = 0; to < queues_ && (for_us || discovery.target == discovery.sender.ip);
       ++to) {
    if (to != index_) {
      hand_over(rte_pktmbuf_copy(&packet, pool_.get(), 0, UINT32_MAX), to);
    }
  }
  if (!for_us) {
    ++counters_.link_dropped_foreign;
  } else if (discovery.is_request) {
    send_own([&](mem::Mbuf& answer) { write_answer(answer, interface_, discovery.sender); });
    ++counters_.link_arp_replies;
  }
}

std::size_t EthdevQueue::transmit(std::span<Outgoing> frames, Time now) {
  std::size_t taken = 0;
  // The rest of the room is for discovery and ping.
  for (; taken < frames.size() && transmitter_.waiting() + looped_.size() < 2 * kBurst; ++taken) {
    Outgoing& outgoing = frames[taken];
    const bool is_routed = std::bit_cast<__uint128_t>(outgoing.route.to.ip) == routed_to_ &&
                           !outgoing.route.to_stranger && now < route_valid_until_;
    if (!is_routed && outgoing.route.to_stranger && outgoing.route.to.ip != interface_.own.ip)
        [[unlikely]] {
      send_back(outgoing);
    } else if (is_routed || find_route(outgoing.route, now)) [[likely]] {
      send(outgoing);
    } else {
      unresolved_.add(outgoing, now);
      chores_due_ = {};
    }
  }
  transmitter_.flush(now);
  return taken;
}

[[gnu::always_inline]] inline void EthdevQueue::send(Outgoing& outgoing) {
  headers_.prepend_to(outgoing.frame, outgoing.route);
  if (route_is_irregular_) {
    send_irregular(outgoing);
  } else {
    transmitter_.add(std::move(outgoing.frame));
  }
}

[[gnu::noinline]] void EthdevQueue::send_irregular(Outgoing& outgoing) {
  if (outgoing.route.to.ip != interface_.own.ip) {
    transmitter_.prepare_and_add(std::move(outgoing.frame));
    return;
  }
  outgoing.frame.flatten();
  looped_.add(outgoing.frame.release());
  chores_due_ = {};
}

// Looking a stranger up would take an entry from a neighbour, and send more than it did.
[[gnu::noinline]] void EthdevQueue::send_back(Outgoing& outgoing) {
  if (rte_is_unicast_ether_addr(&outgoing.way_back()) == 0) {
    ++counters_.link_dropped_no_route;
    outgoing.frame = {};
    return;
  }
  headers_ = HeaderTemplate(interface_, outgoing.way_back(), outgoing.route.to.ip);
  route_valid_until_ = {};
  route_is_irregular_ = headers_.uses_offloads();
  send(outgoing);
}

// Makes headers_ fit the route, if its next hop is known.
bool EthdevQueue::find_route(const Route& route, Time now) {
  const bool loops = route.to.ip == interface_.own.ip;
  if (loops) {
    Interface without_device = interface_;
    without_device.offloads = 0;
    headers_ = HeaderTemplate(without_device, interface_.own.mac, route.to.ip);
  } else {
    const std::optional<Ip> next_hop = interface_.next_hop(route.to.ip);
    const Neighbours::Answer answer =
        next_hop ? neighbours_.resolve(*next_hop, now) : Neighbours::Answer{};
    if (next_hop && answer.ask != Neighbours::Ask::nobody) {
      const bool directly = answer.ask == Neighbours::Ask::the_neighbour;
      send_own([&](mem::Mbuf& packet) {
        write_request(packet, interface_, *next_hop, directly ? answer.mac : nullptr);
      });
    }
    if (answer.mac == nullptr || transmitter_.full()) {
      return false;
    }
    headers_ = HeaderTemplate(interface_, *answer.mac, route.to.ip);
  }
  routed_to_ = std::bit_cast<__uint128_t>(route.to.ip);
  route_valid_until_ = now + kRouteLifetime;
  route_is_irregular_ = loops || headers_.uses_offloads();
  return true;
}

}  // namespace tern::link
