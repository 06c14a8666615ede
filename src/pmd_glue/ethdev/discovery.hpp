// ARP, IPv6 neighbour discovery and ping: reading and writing their messages, with no state.
#pragma once

#include <optional>

#include "pmd_glue/ethdev/packet.hpp"

namespace tern::link {

/// An ARP packet, or a neighbour solicitation or advertisement.
struct Discovery {
  bool is_request = false;
  /// Its `ip` is no host's if the sender is only checking whether an address is free.
  Station sender{};
  /// Whom a request asks for, or whom an answer is for.
  Ip target{};
};

/// For a packet that classify() called `arp` or `icmp`. Nothing if it is no such message.
std::optional<Discovery> read_discovery(PacketKind kind, const rte_mbuf& packet,
                                        const Incoming& message, const Interface& interface);

/// These fill an empty mbuf. A request goes to everyone, or to `last_known`.
void write_request(mem::Mbuf& packet, const Interface& interface, const Ip& wanted,
                   const rte_ether_addr* last_known);
void write_answer(mem::Mbuf& packet, const Interface& interface, const Station& asker);
/// Tells everyone our address.
void write_announcement(mem::Mbuf& packet, const Interface& interface);

/// For a packet that classify() called `icmp`.
bool is_echo_request(const Incoming& message, const Interface& interface);
/// Fills an empty mbuf. False if the reply does not fit.
bool write_echo_reply(mem::Mbuf& reply, const rte_mbuf& request, const Incoming& message,
                      const Interface& interface);

}  // namespace tern::link
