#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <algorithm>
#include <deque>

#include "fuzz/targets.hpp"
#include "mempool/poison.hpp"
#include "mempool/transmit_batch.hpp"
#include "pmd_glue/ethdev/discovery.hpp"
#include "pmd_glue/link.hpp"
#include "sim/run.hpp"
#include "support/far_port.hpp"

namespace tern::fuzz {
namespace {

using namespace std::chrono_literals;
using test::Buffer;

struct Subnet {
  const char* options;
  const char* neighbour;
  std::uint16_t vlan;
};

constexpr std::array kSubnets{Subnet{"ip=192.0.2.1/24,gw=192.0.2.9", "192.0.2.7", 0},
                              Subnet{"ip=192.0.2.1/24,vlan=7", "192.0.2.7", 7},
                              Subnet{"ip=2001:db8::1/64,gw=fe80::1", "2001:db8::7", 0}};

// So that a changed packet gets past the checks.
void mend_checksums(Buffer& packet, const link::Interface& sender) {
  const std::size_t ip = RTE_ETHER_HDR_LEN + (sender.vlan != 0 ? sizeof(rte_vlan_hdr) : 0);
  const std::size_t payload = ip + (sender.ipv6 ? sizeof(rte_ipv6_hdr) : sizeof(rte_ipv4_hdr));
  const auto mend = [&](std::size_t field, std::size_t first, std::size_t end, std::uint32_t sum) {
    mem::store(&packet[field], std::uint16_t{0});
    sum += rte_raw_cksum(&packet[first], end - first);
    mem::store(&packet[field], static_cast<std::uint16_t>(~(sum + (sum >> 16U))));
  };
  if (packet.size() < payload + sizeof(icmphdr)) {
    return;
  }
  if (sender.ipv6) {
    const auto header = mem::load<rte_ipv6_hdr>(&packet[ip]);
    mend(payload + 2, payload, packet.size(), rte_ipv6_phdr_cksum(&header, 0));
  } else if (mem::load<rte_be16_t>(&packet[ip - 2]) == RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
    mend(ip + offsetof(rte_ipv4_hdr, hdr_checksum), ip, payload, 0);
    if (packet[ip + offsetof(rte_ipv4_hdr, next_proto_id)] == std::byte{IPPROTO_ICMP}) {
      mend(payload + 2, payload, packet.size(), 0);
    }
  }
}

/// A link, and the far end of its cable. Opening one takes too long to do for each input.
class Cable {
 public:
  explicit Cable(const Subnet& subnet)
      : link_(std::move(link::open_links(
            "ethdev:" + test::port_name(ports_, 0) + "," + subnet.options, {})[0])),
        neighbour_{.own = {{{2, 0, 0, 0, 0, 7}}, Address::parse(subnet.neighbour).ip},
                   .ipv6 = !Address::parse(subnet.neighbour).is_ipv4(),
                   .vlan = subnet.vlan} {}

  void play(Input& input) {
    const bool mends = input.ConsumeBool();
    const std::size_t habit = input.up_to(UINT8_MAX);
    while (input.remaining_bytes() != 0) {
      Buffer packet = input.bytes(RTE_ETHER_MAX_LEN);
      if (mends) {
        mend_checksums(packet, neighbour_);
      }
      arrive(packet, habit % 2 == 0);
      now_ += 3ms * (habit / 2);
    }
    // What waited for an address has gone or been dropped by now.
    for (int turn = 0; turn < 3; ++turn) {
      queue_->receive(now_ += 5s);
      std::ignore = far_.take();
    }
    sim::check(queue_->pool().in_use() + far_.pool().in_use() == 0, "an mbuf never returned");
  }

  [[nodiscard]] std::vector<Buffer> usual_packets() const {
    const link::Station own{.ip = link_->shape().address.ip};
    const auto ping = [&](mem::Mbuf& packet) {
      packet.resize(sizeof(icmphdr));
      mem::store(packet.data(), std::uint64_t{neighbour_.ipv6 ? 128U : 8U});
      link::finish_icmp(packet, neighbour_, own);
    };
    return {far_.udp(neighbour_, {own.ip, kDefaultPort}, 40), far_.make(ping),
            far_.make([&](mem::Mbuf& packet) { write_request(packet, neighbour_, own.ip, {}); }),
            far_.make([&](mem::Mbuf& packet) { write_answer(packet, neighbour_, own); }),
            far_.make([&](mem::Mbuf& packet) { write_announcement(packet, neighbour_); })};
  }

 private:
  // Echoes each datagram, as to a stranger or as to a peer.
  void arrive(const Buffer& bytes, bool from_stranger) {
    rte_mbuf* packet = far_.to_mbuf(bytes).release();
    ASAN_POISON_MEMORY_REGION(rte_pktmbuf_mtod_offset(packet, char*, bytes.size()),
                              rte_pktmbuf_tailroom(packet));
    sim::check(rte_eth_tx_burst(far_.id(), 0, &packet, 1) == 1, "the ring is full");
    TransmitBatch batch(queue_->pool(), 1, link_->shape().header_bytes, link_->mapped);
    for (const Incoming& datagram : queue_->receive(now_)) {
      const mem::Bytes echo = datagram.frame.first(std::min(datagram.frame.size(), 1000UL));
      mem::copy(batch.add({.to = datagram.from, .to_stranger = from_stranger}, echo.size()), echo);
      batch.frames().back().answer(datagram);
    }
    queue_->transmit(batch.frames(), now_);
    std::ignore = far_.take();
  }

  RingPortPair ports_;
  test::FarPort far_{test::port_name(ports_, 1)};
  std::unique_ptr<link::Link> link_;
  Counters counters_;
  std::unique_ptr<link::Queue> queue_ = link_->open_queue(counters_);
  link::Interface neighbour_;
  Time now_{};
};

std::deque<Cable>& cables() {
  static auto* const all = new std::deque<Cable>(kSubnets.begin(), kSubnets.end());
  return *all;
}

}  // namespace

void fuzz_packets(Input& input) {
  cables()[input.up_to(kSubnets.size() - 1)].play(input);
}

// An Input takes bytes from its start, and numbers from its end.
std::vector<Buffer> packet_seeds() {
  std::vector<Buffer> seeds;
  for (std::size_t subnet = 0; subnet < kSubnets.size(); ++subnet) {
    for (Buffer seed : cables()[subnet].usual_packets()) {
      for (const std::size_t number : {seed.size(), 0UL, seeds.size(), 1UL, subnet}) {
        seed.push_back(static_cast<std::byte>(number));
      }
      seeds.push_back(seed);
    }
  }
  return seeds;
}

}  // namespace tern::fuzz
