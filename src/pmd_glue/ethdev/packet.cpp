#include "pmd_glue/ethdev/packet.hpp"

#include <netinet/ip_icmp.h>

#include <cstring>

namespace tern::link {
namespace {

constexpr std::uint8_t kTimeToLive = 64;
constexpr std::uint16_t kValidSum = 0xffff;

// DPDK's header structs are packed, and meant to be laid over packets.
template <class Header, class Byte>
auto& header_at(Byte* packet, std::size_t offset) {
  using Result = std::conditional_t<std::is_const_v<Byte>, const Header, Header>;
  return *reinterpret_cast<Result*>(packet + offset);
}

void write_ethernet(std::byte* packet, const rte_ether_addr& to, const rte_ether_addr& from,
                    std::uint16_t type) {
  const rte_ether_hdr header{to, from, rte_cpu_to_be_16(type)};
  mem::store(packet, header);
}

// The IP packet's payload, or nothing if its header is damaged. Ethernet may have padded it.
std::optional<mem::Bytes> ip_payload(mem::Bytes packet) {
  if (packet.size() < RTE_ETHER_HDR_LEN + sizeof(rte_ipv4_hdr)) {
    return std::nullopt;
  }
  const auto& ip = header_at<rte_ipv4_hdr>(packet.data(), RTE_ETHER_HDR_LEN);
  const std::size_t length = rte_be_to_cpu_16(ip.total_length);
  const std::size_t header = rte_ipv4_hdr_len(&ip);
  if (ip.version_ihl >> 4U != IPVERSION || header < sizeof ip || length < header ||
      length > packet.size() - RTE_ETHER_HDR_LEN) {
    return std::nullopt;
  }
  // The constant length of the usual case lets the sum unroll.
  const std::uint16_t sum =
      header == sizeof ip ? rte_raw_cksum(&ip, sizeof ip) : rte_raw_cksum(&ip, header);
  if (sum != kValidSum) {
    return std::nullopt;
  }
  return packet.subspan(RTE_ETHER_HDR_LEN + header, length - header);
}

}  // namespace

PacketKind classify(mem::Bytes packet, Ipv4 own_ip, Incoming& datagram) {
  if (packet.size() < RTE_ETHER_HDR_LEN) [[unlikely]] {
    return PacketKind::malformed;
  }
  const rte_be16_t type = header_at<rte_ether_hdr>(packet.data(), 0).ether_type;
  if (type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) [[unlikely]] {
    return type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? PacketKind::arp : PacketKind::foreign;
  }
  const std::optional<mem::Bytes> payload = ip_payload(packet);
  if (!payload) [[unlikely]] {
    return PacketKind::malformed;
  }
  const auto& ip = header_at<rte_ipv4_hdr>(packet.data(), RTE_ETHER_HDR_LEN);
  if (ip.dst_addr != own_ip) [[unlikely]] {
    return PacketKind::foreign;
  }
  if ((ip.fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) != 0)
      [[unlikely]] {
    return PacketKind::ip_fragment;
  }
  if (ip.next_proto_id != IPPROTO_UDP) [[unlikely]] {
    return ip.next_proto_id == IPPROTO_ICMP ? PacketKind::icmp : PacketKind::foreign;
  }
  if (payload->size() < sizeof(rte_udp_hdr)) [[unlikely]] {
    return PacketKind::malformed;
  }
  const auto& udp = header_at<rte_udp_hdr>(payload->data(), 0);
  const std::size_t length = rte_be_to_cpu_16(udp.dgram_len);
  if (length < sizeof udp || length > payload->size()) [[unlikely]] {
    return PacketKind::malformed;
  }
  datagram.frame = payload->subspan(sizeof udp, length - sizeof udp);
  datagram.from.assign_ipv4(ip.src_addr, rte_be_to_cpu_16(udp.src_port));
  datagram.to_port = rte_be_to_cpu_16(udp.dst_port);
  return PacketKind::udp;
}

HeaderTemplate::HeaderTemplate(const Station& from, const rte_ether_addr& next_hop,
                               const Route& route) {
  rte_ipv4_hdr ip{};
  ip.version_ihl = RTE_IPV4_VHL_DEF;
  ip.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
  ip.time_to_live = kTimeToLive;
  ip.next_proto_id = IPPROTO_UDP;
  ip.src_addr = from.ip;
  ip.dst_addr = route.to.ipv4();
  partial_sum_ = rte_raw_cksum(&ip, sizeof ip);
  // The checksum stays 0, which IPv4 allows.
  const rte_udp_hdr udp{rte_cpu_to_be_16(route.from_port), rte_cpu_to_be_16(route.to.port), 0, 0};
  write_ethernet(bytes_.data(), next_hop, from.mac, RTE_ETHER_TYPE_IPV4);
  std::memcpy(&bytes_[RTE_ETHER_HDR_LEN], &ip, sizeof ip);
  mem::store(&bytes_[RTE_ETHER_HDR_LEN + sizeof ip], udp);
}

std::optional<Arp> read_arp(mem::Bytes packet) {
  if (packet.size() < RTE_ETHER_HDR_LEN + sizeof(rte_arp_hdr)) {
    return std::nullopt;
  }
  const auto arp = mem::load<rte_arp_hdr>(&packet[RTE_ETHER_HDR_LEN]);
  const std::uint16_t operation = rte_be_to_cpu_16(arp.arp_opcode);
  if (arp.arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
      arp.arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) || arp.arp_hlen != RTE_ETHER_ADDR_LEN ||
      arp.arp_plen != sizeof(Ipv4) ||
      (operation != RTE_ARP_OP_REQUEST && operation != RTE_ARP_OP_REPLY)) {
    return std::nullopt;
  }
  return Arp{operation == RTE_ARP_OP_REQUEST,
             {arp.arp_data.arp_sha, arp.arp_data.arp_sip},
             {arp.arp_data.arp_tha, arp.arp_data.arp_tip}};
}

void write_arp(mem::Mbuf& packet, const Arp& arp) {
  constexpr rte_ether_addr kBroadcast{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
  const rte_arp_hdr header{RTE_BE16(RTE_ARP_HRD_ETHER),
                           RTE_BE16(RTE_ETHER_TYPE_IPV4),
                           RTE_ETHER_ADDR_LEN,
                           sizeof(Ipv4),
                           rte_cpu_to_be_16(arp.is_request ? RTE_ARP_OP_REQUEST : RTE_ARP_OP_REPLY),
                           {arp.sender.mac, arp.sender.ip, arp.target.mac, arp.target.ip}};
  packet.resize(RTE_ETHER_HDR_LEN + sizeof header);
  write_ethernet(packet.data(), arp.is_request ? kBroadcast : arp.target.mac, arp.sender.mac,
                 RTE_ETHER_TYPE_ARP);
  mem::store(packet.data() + RTE_ETHER_HDR_LEN, header);
}

bool turn_into_echo_reply(std::span<std::byte> packet, const Station& own) {
  const mem::Bytes message = ip_payload(packet).value_or(mem::Bytes{});
  if (message.size() < sizeof(icmphdr) || message[0] != std::byte{ICMP_ECHO} ||
      rte_raw_cksum(message.data(), message.size()) != kValidSum) {
    return false;
  }
  std::byte* reply = packet.data() + (message.data() - packet.data());
  mem::store(reply, std::array<std::uint8_t, 4>{ICMP_ECHOREPLY, 0, 0, 0});
  mem::store(reply + offsetof(icmphdr, checksum),
             static_cast<std::uint16_t>(~rte_raw_cksum(reply, message.size())));

  auto& ip = header_at<rte_ipv4_hdr>(packet.data(), RTE_ETHER_HDR_LEN);
  ip.dst_addr = ip.src_addr;
  ip.src_addr = own.ip;
  ip.time_to_live = kTimeToLive;
  ip.hdr_checksum = 0;
  ip.hdr_checksum = rte_ipv4_cksum(&ip);
  write_ethernet(packet.data(), header_at<rte_ether_hdr>(packet.data(), 0).src_addr, own.mac,
                 RTE_ETHER_TYPE_IPV4);
  return true;
}

}  // namespace tern::link
