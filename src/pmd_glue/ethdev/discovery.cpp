#include "pmd_glue/ethdev/discovery.hpp"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <rte_arp.h>

#include <bit>

namespace tern::link {
namespace {

constexpr rte_ether_addr kBroadcast{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
constexpr Ip kAllNodes{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

// A solicitation or an advertisement, with the option that gives our Ethernet address.
struct NeighbourMessage {
  std::uint8_t type = 0;
  std::uint8_t code = 0;
  std::uint16_t checksum = 0;
  std::uint32_t flags = 0;
  Ip target{};
  std::uint8_t option = 0;
  std::uint8_t option_words = 1;
  rte_ether_addr mac{};
};
constexpr std::size_t kOptionsAt = offsetof(NeighbourMessage, option);
constexpr std::size_t kOptionWord = 8;

const rte_ether_addr& source_of(const rte_mbuf& packet) {
  return rte_pktmbuf_mtod(&packet, const rte_ether_hdr*)->src_addr;
}

Station multicast(const Ip& group) {
  return {{{0x33, 0x33, group[12], group[13], group[14], group[15]}}, group};
}

Station solicited_nodes(const Ip& ip) {
  return multicast({0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, ip[13], ip[14], ip[15]});
}

std::optional<Discovery> read_arp(mem::Bytes message) {
  if (message.size() < sizeof(rte_arp_hdr)) {
    return std::nullopt;
  }
  const auto arp = mem::load<rte_arp_hdr>(message.data());
  const std::uint16_t operation = rte_be_to_cpu_16(arp.arp_opcode);
  if (arp.arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
      arp.arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) || arp.arp_hlen != RTE_ETHER_ADDR_LEN ||
      arp.arp_plen != sizeof(in_addr) ||
      (operation != RTE_ARP_OP_REQUEST && operation != RTE_ARP_OP_REPLY)) {
    return std::nullopt;
  }
  return Discovery{operation == RTE_ARP_OP_REQUEST,
                   {arp.arp_data.arp_sha, Address::from_ipv4(arp.arp_data.arp_sip, 0).ip},
                   Address::from_ipv4(arp.arp_data.arp_tip, 0).ip};
}

std::optional<Discovery> read_neighbour_message(const rte_mbuf& packet, const Incoming& message,
                                                const Interface& interface) {
  const mem::Bytes bytes = message.frame;
  const auto type = static_cast<std::uint8_t>(bytes[0]);
  const bool asks = type == ND_NEIGHBOR_SOLICIT;
  if ((!asks && type != ND_NEIGHBOR_ADVERT) || bytes.size() < kOptionsAt ||
      bytes[1] != std::byte{0}) {
    return std::nullopt;
  }
  rte_ether_addr mac = source_of(packet);
  for (mem::Bytes options = bytes.subspan(kOptionsAt); options.size() >= kOptionWord;) {
    const std::size_t size = kOptionWord * static_cast<std::size_t>(options[1]);
    if (size == 0 || size > options.size()) {
      return std::nullopt;
    }
    if (static_cast<int>(options[0]) == (asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR)) {
      mac = mem::load<rte_ether_addr>(&options[2]);
    }
    options = options.subspan(size);
  }
  const auto subject = mem::load<Ip>(&bytes[offsetof(NeighbourMessage, target)]);
  if (asks) {
    return Discovery{true, {mac, message.from.ip}, subject};
  }
  const auto flags = mem::load<std::uint32_t>(&bytes[offsetof(NeighbourMessage, flags)]);
  return Discovery{
      false, {mac, subject}, (flags & ND_NA_FLAG_SOLICITED) != 0 ? interface.own.ip : subject};
}

void write_arp(mem::Mbuf& packet, const Interface& interface, std::uint16_t operation,
               const Station& target, const rte_ether_addr& to) {
  const rte_arp_hdr arp{
      RTE_BE16(RTE_ARP_HRD_ETHER),
      RTE_BE16(RTE_ETHER_TYPE_IPV4),
      RTE_ETHER_ADDR_LEN,
      sizeof(in_addr),
      rte_cpu_to_be_16(operation),
      {interface.own.mac, interface.address().ipv4(), target.mac, Address{target.ip}.ipv4()}};
  packet.resize(sizeof arp);
  mem::store(packet.data(), arp);
  prepend_ethernet(packet, interface, to, RTE_ETHER_TYPE_ARP);
}

void write_neighbour_message(mem::Mbuf& packet, const Interface& interface,
                             NeighbourMessage message, const Station& to) {
  message.option =
      message.type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR;
  message.mac = interface.own.mac;
  packet.resize(sizeof message);
  mem::store(packet.data(), message);
  finish_icmp(packet, interface, to);
}

}  // namespace

std::optional<Discovery> read_discovery(PacketKind kind, const rte_mbuf& packet,
                                        const Incoming& message, const Interface& interface) {
  if (kind == PacketKind::arp) {
    return read_arp(message.frame);
  }
  return kind == PacketKind::icmp && interface.ipv6
             ? read_neighbour_message(packet, message, interface)
             : std::nullopt;
}

void write_request(mem::Mbuf& packet, const Interface& interface, const Ip& wanted,
                   const rte_ether_addr* last_known) {
  if (interface.ipv6) {
    write_neighbour_message(
        packet, interface, {.type = ND_NEIGHBOR_SOLICIT, .target = wanted},
        last_known != nullptr ? Station{*last_known, wanted} : solicited_nodes(wanted));
  } else {
    write_arp(packet, interface, RTE_ARP_OP_REQUEST, {.ip = wanted},
              last_known != nullptr ? *last_known : kBroadcast);
  }
}

void write_answer(mem::Mbuf& packet, const Interface& interface, const Station& asker) {
  if (!interface.ipv6) {
    write_arp(packet, interface, RTE_ARP_OP_REPLY, asker, asker.mac);
  } else if (Address{asker.ip}.is_host()) {
    write_neighbour_message(packet, interface,
                            {.type = ND_NEIGHBOR_ADVERT,
                             .flags = ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE,
                             .target = interface.own.ip},
                            asker);
  } else {
    write_announcement(packet, interface);
  }
}

void write_announcement(mem::Mbuf& packet, const Interface& interface) {
  if (interface.ipv6) {
    write_neighbour_message(
        packet, interface,
        {.type = ND_NEIGHBOR_ADVERT, .flags = ND_NA_FLAG_OVERRIDE, .target = interface.own.ip},
        multicast(kAllNodes));
  } else {
    write_request(packet, interface, interface.own.ip, nullptr);
  }
}

bool is_echo_request(const Incoming& message, const Interface& interface) {
  return static_cast<int>(message.frame[0]) == (interface.ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO);
}

bool write_echo_reply(mem::Mbuf& reply, const rte_mbuf& request, const Incoming& message,
                      const Interface& interface) {
  if (message.frame.size() > rte_pktmbuf_tailroom(reply.get())) {
    return false;
  }
  reply.resize(message.frame.size());
  mem::copy(reply.data(), message.frame);
  *reply.data() = static_cast<std::byte>(interface.ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY);
  finish_icmp(reply, interface, {source_of(request), message.from.ip});
  return true;
}

}  // namespace tern::link
