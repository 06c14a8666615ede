#include "pmd_glue/ethdev/packet.hpp"

#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <cstring>

#include "mempool/prefix.hpp"

namespace tern::link {
namespace {

constexpr std::uint8_t kTimeToLive = 64;
// Neighbour discovery proves with it that no router was crossed.
constexpr std::uint8_t kFullHopLimit = 255;
constexpr std::uint16_t kValidSum = 0xffff;
constexpr std::uint16_t kVlanIdBits = 0x0fff;
constexpr std::uint32_t kIpv6Version = 6;
constexpr std::size_t kIcmpChecksumAt = 2;
constexpr std::size_t kIcmpHeaderBytes = 8;

// DPDK's header structs are packed, and meant to be laid over packets.
template <class Header>
const Header& header_at(const std::byte* start) {
  return *reinterpret_cast<const Header*>(start);
}

bool tags_in_software(const Interface& interface) {
  return interface.vlan != 0 && (interface.offloads & RTE_ETH_TX_OFFLOAD_VLAN_INSERT) == 0;
}

std::uint16_t add_sums(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::uint16_t>(a + b + ((a + b) >> 16U));
}

[[gnu::always_inline]] inline PacketKind read_udp(mem::Bytes payload, Incoming& datagram) {
  if (payload.size() < sizeof(rte_udp_hdr)) [[unlikely]] {
    return PacketKind::malformed;
  }
  const auto& udp = header_at<rte_udp_hdr>(payload.data());
  const std::size_t length = rte_be_to_cpu_16(udp.dgram_len);
  if (length < sizeof udp || length > payload.size()) [[unlikely]] {
    return PacketKind::malformed;
  }
  datagram.frame = payload.subspan(sizeof udp, length - sizeof udp);
  datagram.from.port = rte_be_to_cpu_16(udp.src_port);
  datagram.to_port = rte_be_to_cpu_16(udp.dst_port);
  return PacketKind::udp;
}

[[gnu::noinline]] PacketKind read_icmp(mem::Bytes message, std::uint16_t pseudo_sum,
                                       Incoming& datagram) {
  datagram.frame = message;
  return message.size() >= kIcmpHeaderBytes &&
                 add_sums(pseudo_sum, rte_raw_cksum(message.data(), message.size())) == kValidSum
             ? PacketKind::icmp
             : PacketKind::foreign;
}

// Ethernet may have padded the packet.
[[gnu::always_inline]] inline PacketKind read_ipv4(mem::Bytes packet, std::uint64_t flags,
                                                   const Interface& interface, Incoming& datagram) {
  if (packet.size() < sizeof(rte_ipv4_hdr)) [[unlikely]] {
    return PacketKind::malformed;
  }
  const auto& ip = header_at<rte_ipv4_hdr>(packet.data());
  const std::size_t length = rte_be_to_cpu_16(ip.total_length);
  const std::size_t header = rte_ipv4_hdr_len(&ip);
  const bool sum_is_checked = (flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD;
  // The constant length of the usual case lets the sum unroll.
  if (ip.version_ihl >> 4U != IPVERSION || header < sizeof ip || length < header ||
      length > packet.size() ||
      (!sum_is_checked && (header == sizeof ip ? rte_raw_cksum(&ip, sizeof ip)
                                               : rte_raw_cksum(&ip, header)) != kValidSum))
      [[unlikely]] {
    return PacketKind::malformed;
  }
  if (ip.dst_addr != mem::load<rte_be32_t>(mem::bytes_of(interface.own.ip).last(4).data()))
      [[unlikely]] {
    return PacketKind::foreign;
  }
  if ((ip.fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) != 0)
      [[unlikely]] {
    return PacketKind::ip_fragment;
  }
  datagram.from.assign_ipv4(ip.src_addr, 0);
  datagram.marked = is_marked(ip.type_of_service);
  const mem::Bytes payload = packet.subspan(header, length - header);
  if (ip.next_proto_id == IPPROTO_UDP) [[likely]] {
    return read_udp(payload, datagram);
  }
  return ip.next_proto_id == IPPROTO_ICMP ? read_icmp(payload, 0, datagram) : PacketKind::foreign;
}

PacketKind read_ipv6(mem::Bytes packet, const Interface& interface, Incoming& datagram) {
  if (packet.size() < sizeof(rte_ipv6_hdr)) {
    return PacketKind::malformed;
  }
  const auto& ip = header_at<rte_ipv6_hdr>(packet.data());
  const std::size_t length = rte_be_to_cpu_16(ip.payload_len);
  if (rte_be_to_cpu_32(ip.vtc_flow) >> 28U != kIpv6Version || length > packet.size() - sizeof ip) {
    return PacketKind::malformed;
  }
  const mem::Bytes payload = packet.subspan(sizeof ip, length);
  const auto to = mem::load<Ip>(&packet[offsetof(rte_ipv6_hdr, dst_addr)]);
  datagram.from = {mem::load<Ip>(&packet[offsetof(rte_ipv6_hdr, src_addr)])};
  if (datagram.from.is_ipv4()) {
    return PacketKind::malformed;
  }
  datagram.marked = is_marked(traffic_class_in(rte_be_to_cpu_32(ip.vtc_flow)));
  const bool for_us = to == interface.own.ip;
  if (ip.proto == IPPROTO_ICMPV6 && !payload.empty()) {
    const auto type = static_cast<std::uint8_t>(payload[0]);
    const bool discovery = type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT;
    return (discovery ? ip.hop_limits == kFullHopLimit : for_us)
               ? read_icmp(payload, rte_ipv6_phdr_cksum(&ip, 0), datagram)
               : PacketKind::foreign;
  }
  if (for_us && ip.proto == IPPROTO_UDP) {
    return read_udp(payload, datagram);
  }
  return for_us && ip.proto == IPPROTO_FRAGMENT ? PacketKind::ip_fragment : PacketKind::foreign;
}

// Anything but IPv4 with no tag.
[[gnu::noinline]] PacketKind classify_other(const rte_mbuf& packet, mem::Bytes rest,
                                            rte_be16_t type, const Interface& interface,
                                            Incoming& datagram) {
  std::uint16_t tag = (packet.ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0 ? packet.vlan_tci : 0;
  if (type == RTE_BE16(RTE_ETHER_TYPE_VLAN) && (tag & kVlanIdBits) == 0) {
    if (rest.size() < sizeof(rte_vlan_hdr)) {
      return PacketKind::malformed;
    }
    tag = rte_be_to_cpu_16(header_at<rte_vlan_hdr>(rest.data()).vlan_tci);
    type = header_at<rte_vlan_hdr>(rest.data()).eth_proto;
    rest = rest.subspan(sizeof(rte_vlan_hdr));
  }
  if ((tag & kVlanIdBits) != interface.vlan) {
    return PacketKind::foreign;
  }
  if (interface.ipv6) {
    return type == RTE_BE16(RTE_ETHER_TYPE_IPV6) ? read_ipv6(rest, interface, datagram)
                                                 : PacketKind::foreign;
  }
  if (type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
    return read_ipv4(rest, packet.ol_flags, interface, datagram);
  }
  datagram.frame = rest;
  return type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? PacketKind::arp : PacketKind::foreign;
}

std::size_t write_ethernet(std::byte* out, const Interface& interface, bool tagged,
                           const rte_ether_addr& to, std::uint16_t type) {
  const rte_be16_t outer = tagged ? RTE_BE16(RTE_ETHER_TYPE_VLAN) : rte_cpu_to_be_16(type);
  mem::store(out, rte_ether_hdr{to, interface.own.mac, outer});
  if (tagged) {
    mem::store(out + RTE_ETHER_HDR_LEN,
               rte_vlan_hdr{rte_cpu_to_be_16(interface.vlan), rte_cpu_to_be_16(type)});
  }
  return RTE_ETHER_HDR_LEN + (tagged ? sizeof(rte_vlan_hdr) : 0);
}

rte_ipv4_hdr ipv4_header(const Interface& interface, const Ip& to, std::uint8_t protocol) {
  rte_ipv4_hdr ip{};
  ip.version_ihl = RTE_IPV4_VHL_DEF;
  ip.type_of_service = traffic_class(interface.dscp, protocol == IPPROTO_UDP);
  ip.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
  ip.time_to_live = kTimeToLive;
  ip.next_proto_id = protocol;
  ip.src_addr = interface.address().ipv4();
  ip.dst_addr = Address{to}.ipv4();
  return ip;
}

rte_ipv6_hdr ipv6_header(const Interface& interface, const Ip& to, std::uint8_t protocol,
                         std::size_t payload) {
  rte_ipv6_hdr ip{};
  ip.vtc_flow = rte_cpu_to_be_32(
      kIpv6Version << 28U | std::uint32_t{traffic_class(interface.dscp, protocol == IPPROTO_UDP)}
                                << RTE_IPV6_HDR_TC_SHIFT);
  ip.payload_len = rte_cpu_to_be_16(static_cast<std::uint16_t>(payload));
  ip.proto = protocol;
  ip.hop_limits = protocol == IPPROTO_UDP ? kTimeToLive : kFullHopLimit;
  std::memcpy(&ip.src_addr, interface.own.ip.data(), sizeof(Ip));
  std::memcpy(&ip.dst_addr, to.data(), sizeof(Ip));
  return ip;
}

std::uint16_t ether_type(const Interface& interface) {
  return interface.ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
}

void prepend_ip(mem::Mbuf& packet, const Interface& interface, const Station& to,
                std::uint8_t protocol) {
  if (interface.ipv6) {
    const rte_ipv6_hdr ip = ipv6_header(interface, to.ip, protocol, packet.size());
    std::memcpy(packet.prepend(sizeof ip), &ip, sizeof ip);
  } else {
    rte_ipv4_hdr ip = ipv4_header(interface, to.ip, protocol);
    ip.total_length = rte_cpu_to_be_16(static_cast<std::uint16_t>(sizeof ip + packet.size()));
    ip.hdr_checksum = rte_ipv4_cksum(&ip);
    std::memcpy(packet.prepend(sizeof ip), &ip, sizeof ip);
  }
  prepend_ethernet(packet, interface, to.mac, ether_type(interface));
}

}  // namespace

bool Interface::is_on_link(const Ip& ip) const {
  return common_prefix({ip}, address()) >= prefix_bits;
}

std::uint16_t Interface::header_bytes() const {
  return static_cast<std::uint16_t>(RTE_ETHER_HDR_LEN + ip_and_udp_bytes(address()) +
                                    (tags_in_software(*this) ? sizeof(rte_vlan_hdr) : 0));
}

PacketKind classify(const rte_mbuf& packet, const Interface& interface, Incoming& datagram) {
  if (packet.data_len < RTE_ETHER_HDR_LEN) [[unlikely]] {
    return PacketKind::malformed;
  }
  const mem::Bytes bytes(rte_pktmbuf_mtod(&packet, const std::byte*), packet.data_len);
  const mem::Bytes rest = bytes.subspan(RTE_ETHER_HDR_LEN);
  const rte_be16_t type = header_at<rte_ether_hdr>(bytes.data()).ether_type;
  if (type != RTE_BE16(RTE_ETHER_TYPE_IPV4) || interface.ipv6 ||
      ((packet.ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) | interface.vlan) != 0) [[unlikely]] {
    return classify_other(packet, rest, type, interface, datagram);
  }
  return read_ipv4(rest, packet.ol_flags, interface, datagram);
}

void prepend_ethernet(mem::Mbuf& packet, const Interface& interface, const rte_ether_addr& to,
                      std::uint16_t type) {
  const bool tagged = interface.vlan != 0;
  write_ethernet(packet.prepend(RTE_ETHER_HDR_LEN + (tagged ? sizeof(rte_vlan_hdr) : 0)), interface,
                 tagged, to, type);
}

void finish_icmp(mem::Mbuf& packet, const Interface& interface, const Station& to) {
  const rte_ipv6_hdr pseudo = ipv6_header(interface, to.ip, IPPROTO_ICMPV6, packet.size());
  mem::store(packet.data() + kIcmpChecksumAt, std::uint16_t{0});
  const std::uint16_t sum = add_sums(interface.ipv6 ? rte_ipv6_phdr_cksum(&pseudo, 0) : 0,
                                     rte_raw_cksum(packet.data(), packet.size()));
  mem::store(packet.data() + kIcmpChecksumAt, static_cast<std::uint16_t>(~sum));
  prepend_ip(packet, interface, to,
             interface.ipv6 ? std::uint8_t{IPPROTO_ICMPV6} : std::uint8_t{IPPROTO_ICMP});
}

HeaderTemplate::HeaderTemplate(const Interface& interface, const rte_ether_addr& next_hop,
                               const Ip& to)
    : ipv6_(interface.ipv6),
      ip_bytes_(ipv6_ ? sizeof(rte_ipv6_hdr) : sizeof(rte_ipv4_hdr)),
      vlan_(interface.vlan) {
  ethernet_bytes_ = static_cast<std::uint8_t>(write_ethernet(
      bytes_.data(), interface, tags_in_software(interface), next_hop, ether_type(interface)));
  if (ipv6_) {
    const rte_ipv6_hdr ip = ipv6_header(interface, to, IPPROTO_UDP, 0);
    std::memcpy(&bytes_[ethernet_bytes_], &ip, sizeof ip);
  } else {
    const rte_ipv4_hdr ip = ipv4_header(interface, to, IPPROTO_UDP);
    partial_sum_ = rte_raw_cksum(&ip, sizeof ip);
    std::memcpy(&bytes_[ethernet_bytes_], &ip, sizeof ip);
  }

  if (vlan_ != 0 && !tags_in_software(interface)) {
    flags_ |= RTE_MBUF_F_TX_VLAN;
  }
  if (ipv6_ && (interface.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0) {
    flags_ |= RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_UDP_CKSUM;
  } else if (!ipv6_ && (interface.offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM) != 0) {
    flags_ |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
  }
  plain_ = !ipv6_ && vlan_ == 0 && flags_ == 0;
}

[[gnu::noinline]] void HeaderTemplate::prepend_any(mem::Mbuf& frame, std::uint32_t ports) const {
  const std::size_t payload = frame.total_size();
  const auto udp_at = static_cast<std::uint16_t>(ethernet_bytes_ + ip_bytes_);
  std::byte* out = frame.prepend(udp_at + sizeof(rte_udp_hdr));
  mem::copy(out, std::span(bytes_).first(udp_at + sizeof(rte_udp_hdr)));
  mem::store(out + udp_at, ports);
  rte_mbuf& packet = *frame.get();
  packet.ol_flags = flags_;
  packet.vlan_tci = vlan_;
  packet.tx_offload =
      rte_mbuf_tx_offload(ethernet_bytes_, ip_bytes_, sizeof(rte_udp_hdr), 0, 0, 0, 0);
  std::byte* ip = out + ethernet_bytes_;
  if (!ipv6_) {
    finish_ipv4(ip, payload);
    if ((flags_ & RTE_MBUF_F_TX_IP_CKSUM) != 0) {
      mem::store(ip + offsetof(rte_ipv4_hdr, hdr_checksum), std::uint16_t{0});
    }
    return;
  }
  const auto length = static_cast<std::uint16_t>(payload + sizeof(rte_udp_hdr));
  mem::store(ip + offsetof(rte_ipv6_hdr, payload_len), rte_cpu_to_be_16(length));
  mem::store(out + udp_at + offsetof(rte_udp_hdr, dgram_len), rte_cpu_to_be_16(length));
  if ((flags_ & RTE_MBUF_F_TX_UDP_CKSUM) == 0) {
    std::uint16_t sum = 0;
    rte_raw_cksum_mbuf(&packet, udp_at, length, &sum);
    sum = add_sums(sum, rte_ipv6_phdr_cksum(&header_at<rte_ipv6_hdr>(ip), 0));
    // A checksum of 0 is sent as its other form.
    mem::store(out + udp_at + offsetof(rte_udp_hdr, dgram_cksum),
               sum == kValidSum ? sum : static_cast<std::uint16_t>(~sum));
  }
}

}  // namespace tern::link
