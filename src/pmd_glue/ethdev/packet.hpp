// Ethernet, ARP, IPv4, ICMP and UDP: reading and writing packets, with no state.
#pragma once

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "mempool/datagram.hpp"
#include "pmd_glue/ip.hpp"

namespace tern::link {

inline constexpr std::uint16_t kPacketHeaderBytes = RTE_ETHER_HDR_LEN + kIpAndUdpHeaderBytes;

/// One end of an Ethernet conversation.
struct Station {
  rte_ether_addr mac{};
  Ipv4 ip = 0;
};

enum class PacketKind : std::uint8_t { udp, arp, icmp, ip_fragment, foreign, malformed };

/// Sorts a received packet. For UDP to `own_ip`, also fills `datagram`. The UDP checksum is not
/// checked: frames have their own CRC, and a kernel leaves checksums unfinished on a veth.
PacketKind classify(mem::Bytes packet, Ipv4 own_ip, Incoming& datagram);

/// The headers of every datagram on one route, but for their lengths.
class HeaderTemplate {
 public:
  HeaderTemplate() = default;
  HeaderTemplate(const Station& from, const rte_ether_addr& next_hop, const Route& route);

  /// Writes kPacketHeaderBytes to `out`.
  void write(std::byte* out, std::size_t payload_bytes) const {
    constexpr std::size_t kIp = RTE_ETHER_HDR_LEN;
    constexpr std::size_t kUdp = kIp + sizeof(rte_ipv4_hdr);
    const auto udp_length = static_cast<std::uint16_t>(payload_bytes + sizeof(rte_udp_hdr));
    const rte_be16_t ip_length = rte_cpu_to_be_16(udp_length + sizeof(rte_ipv4_hdr));
    const std::uint32_t sum = std::uint32_t{partial_sum_} + ip_length;
    mem::store(out, bytes_);
    mem::store(out + kIp + offsetof(rte_ipv4_hdr, total_length), ip_length);
    mem::store(out + kIp + offsetof(rte_ipv4_hdr, hdr_checksum),
               static_cast<std::uint16_t>(~(sum + (sum >> 16U))));
    mem::store(out + kUdp + offsetof(rte_udp_hdr, dgram_len), rte_cpu_to_be_16(udp_length));
  }

 private:
  std::array<std::byte, kPacketHeaderBytes> bytes_{};
  std::uint16_t partial_sum_ = 0;
};

struct Arp {
  bool is_request = false;
  Station sender{};
  Station target{};
};

/// Nothing unless it is an ARP request or reply for IPv4 on Ethernet.
std::optional<Arp> read_arp(mem::Bytes packet);
/// Fills an empty mbuf. A request is broadcast.
void write_arp(mem::Mbuf& packet, const Arp& arp);

/// Turns a packet of kind `icmp` into its echo reply. False if it is not a sound echo request.
bool turn_into_echo_reply(std::span<std::byte> packet, const Station& own);

}  // namespace tern::link
