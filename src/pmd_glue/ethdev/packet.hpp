// Ethernet, VLAN, IPv4, IPv6 and UDP: reading and writing packets, with no state.
#pragma once

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "mempool/datagram.hpp"
#include "pmd_glue/ip.hpp"

namespace tern::link {

/// One end of an Ethernet conversation.
struct Station {
  rte_ether_addr mac{};
  Ip ip{};
};

/// Our place on the network.
struct Interface {
  Station own;
  bool ipv6 = false;
  /// Of the 128 bits of an Ip.
  std::uint8_t prefix_bits = 0;
  std::optional<Ip> gateway{};
  /// 0 for none.
  std::uint16_t vlan = 0;
  std::uint8_t dscp = 0;
  /// The RTE_ETH_TX_OFFLOAD_* that the port has on.
  std::uint64_t offloads = 0;

  [[nodiscard]] Address address() const { return {own.ip}; }
  [[nodiscard]] bool is_on_link(const Ip& ip) const;
  [[nodiscard]] std::optional<Ip> next_hop(const Ip& to) const {
    return is_on_link(to) ? to : gateway;
  }
  /// What goes before a frame, in memory.
  [[nodiscard]] std::uint16_t header_bytes() const;
};

enum class PacketKind : std::uint8_t { udp, arp, icmp, ip_fragment, foreign, malformed };

/// Sorts a single-segment packet. For UDP to our address it fills `datagram`, and for ARP and ICMP
/// it puts the message and its sender there. The UDP checksum is not checked: frames have their own
/// CRC, and a kernel leaves checksums unfinished on a veth.
PacketKind classify(const rte_mbuf& packet, const Interface& interface, Incoming& datagram);

/// Puts the header before what `packet` holds, with any VLAN tag written out.
void prepend_ethernet(mem::Mbuf& packet, const Interface& interface, const rte_ether_addr& to,
                      std::uint16_t type);

/// Fills in the checksum of the ICMP message that `packet` holds, and adds the headers.
void finish_icmp(mem::Mbuf& packet, const Interface& interface, const Station& to);

/// The headers of every datagram to one host, but for their ports, lengths and checksums.
class HeaderTemplate {
 public:
  HeaderTemplate() = default;
  HeaderTemplate(const Interface& interface, const rte_ether_addr& next_hop, const Ip& to);

  /// Whether the packets ask the device for something, and so need rte_eth_tx_prepare().
  [[nodiscard]] bool uses_offloads() const { return flags_ != 0; }

  [[gnu::always_inline]] void prepend_to(mem::Mbuf& frame, const Route& route) const {
    const std::uint32_t ports =
        rte_cpu_to_be_32(std::uint32_t{route.from_port} << 16U | route.to.port);
    if (!plain_) {
      prepend_any(frame, ports);
      return;
    }
    const std::size_t payload = frame.total_size();
    std::byte* out = frame.prepend(kPlainBytes);
    std::memcpy(out, bytes_.data(), kPlainBytes);
    mem::store(out + kPlainBytes - sizeof(rte_udp_hdr), ports);
    finish_ipv4(out + RTE_ETHER_HDR_LEN, payload);
  }

 private:
  /// IPv4, with no tag or offload.
  static constexpr std::uint16_t kPlainBytes =
      RTE_ETHER_HDR_LEN + sizeof(rte_ipv4_hdr) + sizeof(rte_udp_hdr);

  // The UDP checksum stays 0, which IPv4 allows.
  [[gnu::always_inline]] void finish_ipv4(std::byte* ip, std::size_t payload) const {
    const auto udp_length = static_cast<std::uint16_t>(payload + sizeof(rte_udp_hdr));
    const rte_be16_t ip_length = rte_cpu_to_be_16(udp_length + sizeof(rte_ipv4_hdr));
    const std::uint32_t sum = std::uint32_t{partial_sum_} + ip_length;
    mem::store(ip + offsetof(rte_ipv4_hdr, total_length), ip_length);
    mem::store(ip + offsetof(rte_ipv4_hdr, hdr_checksum),
               static_cast<std::uint16_t>(~(sum + (sum >> 16U))));
    mem::store(ip + sizeof(rte_ipv4_hdr) + offsetof(rte_udp_hdr, dgram_len),
               rte_cpu_to_be_16(udp_length));
  }
  void prepend_any(mem::Mbuf& frame, std::uint32_t ports) const;

  std::array<std::byte,
             RTE_ETHER_HDR_LEN + sizeof(rte_vlan_hdr) + sizeof(rte_ipv6_hdr) + sizeof(rte_udp_hdr)>
      bytes_{};
  std::uint16_t partial_sum_ = 0;
  bool plain_ = false;
  bool ipv6_ = false;
  std::uint8_t ethernet_bytes_ = 0;
  std::uint8_t ip_bytes_ = 0;
  std::uint16_t vlan_ = 0;
  std::uint64_t flags_ = 0;
};

}  // namespace tern::link
