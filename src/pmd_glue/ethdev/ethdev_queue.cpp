#include "pmd_glue/ethdev/ethdev_queue.hpp"

#include <fmt/core.h>
#include <rte_ethdev.h>
#include <sodium/randombytes.h>

#include <algorithm>
#include <chrono>

#include <tern/status.hpp>

namespace tern::link {
namespace {

constexpr std::size_t kMostUnresolved = 64;
constexpr Duration kUnresolvedPatience = std::chrono::milliseconds(100);
// How often a route in steady use is checked against the ARP cache.
constexpr Duration kRouteLifetime = std::chrono::milliseconds(100);

constexpr std::uint32_t kFirstFreePort = 32768;
constexpr std::uint32_t kFreePorts = 32768;

std::span<std::byte> bytes_of(rte_mbuf* packet) {
  return {rte_pktmbuf_mtod(packet, std::byte*), packet->data_len};
}

}  // namespace

[[gnu::always_inline]] inline void EthdevQueue::Packets::receive(std::uint16_t port) {
  size_ += rte_eth_rx_burst(port, 0, &mbufs_[size_], kBurst);
}

[[gnu::always_inline]] inline void EthdevQueue::Packets::transmit(std::uint16_t port) {
  if (size_ != 0) {
    const std::uint16_t sent = rte_eth_tx_burst(port, 0, mbufs_.data(), size_);
    std::shift_left(mbufs_.data(), mbufs_.data() + size_, sent);
    size_ -= sent;
  }
}

[[gnu::always_inline]] inline void EthdevQueue::Packets::move_all_to(Packets& other) {
  for (rte_mbuf* packet : all()) {
    other.add(packet);
  }
  size_ = 0;
}

void EthdevQueue::Packets::free_all() {
  rte_pktmbuf_free_bulk(mbufs_.data(), std::exchange(size_, 0));
}

EthdevQueue::EthdevQueue(const Port& port, const Subnet& subnet, std::size_t neighbours,
                         Counters& counters)
    : port_(port),
      subnet_(subnet),
      own_{port.mac(), subnet.ip},
      counters_(counters),
      neighbours_(neighbours) {
  unresolved_.reserve(kMostUnresolved);
  // Virtual ports get a new MAC address at each start; tell those who knew the old one.
  send_arp({.is_request = true, .sender = own_, .target = {.ip = own_.ip}});
}

std::uint16_t EthdevQueue::bind(std::uint16_t port) {
  // At random, so that a restarted process is unlikely to meet frames meant for the last one.
  const std::uint32_t start = randombytes_uniform(kFreePorts);
  for (std::uint32_t i = 0; port == 0 && i < kFreePorts; ++i) {
    const auto candidate = static_cast<std::uint16_t>(kFirstFreePort + ((start + i) % kFreePorts));
    port = bound_[candidate] ? 0 : candidate;
  }
  if (port == 0 || bound_[port]) {
    throw Error(Status::system_error, fmt::format("cannot bind UDP {}: Address already in use",
                                                  to_string(Address::from_ipv4(own_.ip, port))));
  }
  bound_.set(port);
  return port;
}

std::span<const Incoming> EthdevQueue::receive(Time now) {
  if ((received_.size() | outgoing_.size() | looped_.size()) != 0 || !unresolved_.empty()) {
    do_chores(now);
  }
  received_.receive(port_.id());
  return received_.size() != 0 ? sort_received(now) : std::span<const Incoming>();
}

[[gnu::noinline]] void EthdevQueue::do_chores(Time now) {
  received_.free_all();
  if (!unresolved_.empty()) [[unlikely]] {
    retry_unresolved(now);
  }
  looped_.move_all_to(received_);
  outgoing_.transmit(port_.id());
}

[[gnu::noinline, gnu::flatten]] std::span<const Incoming> EthdevQueue::sort_received(Time now) {
  std::size_t count = 0;
  for (rte_mbuf*& packet : received_.all()) {
    const PacketKind kind = classify(bytes_of(packet), own_.ip, datagrams_[count]);
    if (kind == PacketKind::udp) [[likely]] {
      datagrams_[count++].mbuf = packet;
    } else {
      handle_other(kind, packet, now);
      outgoing_.transmit(port_.id());
    }
  }
  return {datagrams_.data(), count};
}

[[gnu::noinline]] void EthdevQueue::handle_other(PacketKind kind, rte_mbuf*& packet, Time now) {
  if (kind == PacketKind::arp) {
    handle_arp(bytes_of(packet), now);
  } else if (kind == PacketKind::icmp && !outgoing_.full() &&
             turn_into_echo_reply(bytes_of(packet), own_)) {
    packet->ol_flags = 0;
    outgoing_.add(std::exchange(packet, nullptr));
    ++counters_.link_echo_replies;
  } else if (kind == PacketKind::ip_fragment) {
    ++counters_.link_dropped_ip_fragment;
  } else if (kind == PacketKind::malformed) {
    ++counters_.link_dropped_malformed;
  } else {
    ++counters_.link_dropped_foreign;
  }
}

void EthdevQueue::handle_arp(mem::Bytes packet, Time now) {
  const std::optional<Arp> arp = read_arp(packet);
  if (!arp) {
    ++counters_.link_dropped_malformed;
    return;
  }
  const bool for_us = arp->target.ip == own_.ip && arp->sender.ip != own_.ip;
  neighbours_.learn(arp->sender, for_us, now);
  route_valid_until_ = {};
  if (!for_us) {
    ++counters_.link_dropped_foreign;
  } else if (arp->is_request) {
    send_arp({.is_request = false, .sender = own_, .target = arp->sender});
    ++counters_.link_arp_replies;
  }
}

void EthdevQueue::send_arp(const Arp& arp) {
  if (mem::Mbuf packet = port_.pool().allocate(); packet && !outgoing_.full()) {
    write_arp(packet, arp);
    outgoing_.add(packet.release());
  }
}

std::size_t EthdevQueue::transmit(std::span<Outgoing> frames, Time now) {
  std::size_t taken = 0;
  // The rest of the room is for ARP and ping.
  for (; taken < frames.size() && outgoing_.size() + looped_.size() < 2 * kBurst; ++taken) {
    Outgoing& outgoing = frames[taken];
    if ((outgoing.route == route_ && now < route_valid_until_) || find_route(outgoing, now))
        [[likely]] {
      send(outgoing);
    } else if (outgoing.frame && unresolved_.size() < kMostUnresolved) {
      unresolved_.push_back({std::move(outgoing), now});
    } else {
      outgoing.frame = {};
      ++counters_.link_dropped_no_route;
    }
  }
  outgoing_.transmit(port_.id());
  return taken;
}

[[gnu::always_inline]] inline void EthdevQueue::send(Outgoing& outgoing) {
  const std::size_t payload = outgoing.frame.size();
  headers_.write(outgoing.frame.prepend(kPacketHeaderBytes), payload);
  (outgoing.route.to.ipv4() == own_.ip ? looped_ : outgoing_).add(outgoing.frame.release());
}

// Makes headers_ fit the frame. If it cannot, and never will, it also frees the frame.
bool EthdevQueue::find_route(Outgoing& outgoing, Time now) {
  const Ipv4 to = outgoing.route.to.ipv4();
  const Ipv4 next_hop = subnet_.contains(to) ? to : subnet_.gateway;
  if (next_hop == 0) {
    outgoing.frame = {};
    return false;
  }
  const Neighbours::Answer answer =
      to == own_.ip ? Neighbours::Answer{&own_.mac} : neighbours_.resolve(next_hop, now);
  if (answer.ask) {
    send_arp({.is_request = true, .sender = own_, .target = {.ip = next_hop}});
  }
  if (answer.mac == nullptr) {
    return false;
  }
  route_ = outgoing.route;
  route_valid_until_ = now + kRouteLifetime;
  headers_ = HeaderTemplate(own_, *answer.mac, route_);
  return true;
}

void EthdevQueue::retry_unresolved(Time now) {
  std::erase_if(unresolved_, [&](Unresolved& waiting) {
    if (find_route(waiting.outgoing, now) && !outgoing_.full()) {
      send(waiting.outgoing);
      return true;
    }
    const bool expired = now - waiting.since > kUnresolvedPatience;
    counters_.link_dropped_no_route += expired ? 1 : 0;
    return expired;
  });
}

}  // namespace tern::link
