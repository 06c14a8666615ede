// The ethdev link against hand-made packets, on a ring port whose other end the test drives.
#include <gtest/gtest.h>
#include <rte_ethdev.h>

#include <tern/eal.hpp>

#include "pmd_glue/ethdev/neighbours.hpp"
#include "pmd_glue/ethdev/port.hpp"
#include "pmd_glue/link.hpp"
#include "support/pattern.hpp"

namespace tern::link {
namespace {

using namespace std::chrono_literals;
using test::Buffer;

constexpr std::size_t kIp = RTE_ETHER_HDR_LEN;
constexpr std::size_t kUdp = kIp + sizeof(rte_ipv4_hdr);
constexpr std::uint16_t kPort = 4000;

Ipv4 ip(const char* text) {
  return Address::parse(text).ipv4();
}

std::string port_name(const std::string& link) {
  const std::size_t start = link.find(':') + 1;
  return link.substr(start, link.find(',') - start);
}

class Ethdev : public testing::Test {
 protected:
  Ethdev() {
    queue->bind(kPort);
    queue->receive(now);
    announcement = sent();
  }

  [[nodiscard]] Buffer udp(std::size_t payload) const {
    Buffer packet = test::pattern(kPacketHeaderBytes + payload, payload);
    HeaderTemplate(neighbour, {}, {Address::from_ipv4(own_ip, kPort), 5000})
        .write(packet.data(), payload);
    return packet;
  }

  static Buffer with_ip(Buffer packet, void (*change)(rte_ipv4_hdr&)) {
    auto& header = *reinterpret_cast<rte_ipv4_hdr*>(&packet[kIp]);
    change(header);
    header.hdr_checksum = 0;
    header.hdr_checksum = rte_ipv4_cksum(&header);
    return packet;
  }

  [[nodiscard]] Buffer arp(const Arp& message) const {
    mem::Mbuf packet = far.pool().allocate();
    write_arp(packet, message);
    return {packet.bytes().begin(), packet.bytes().end()};
  }

  std::span<const Incoming> arrive(const Buffer& bytes) {
    mem::Mbuf packet = far.pool().allocate();
    packet.resize(bytes.size());
    mem::copy(packet.data(), bytes);
    rte_mbuf* raw = packet.release();
    EXPECT_EQ(rte_eth_tx_burst(far.id(), 0, &raw, 1), 1);
    return queue->receive(now);
  }

  std::size_t transmit(const char* to) {
    TransmitBatch batch(link->pool(), 1, link->shape().header_bytes);
    mem::copy(batch.add({Address::parse(to), kPort}, 10), test::pattern(10, 0));
    return queue->transmit(batch.frames(), now);
  }

  [[nodiscard]] std::vector<Buffer> sent() const {
    std::vector<Buffer> packets;
    for (rte_mbuf* raw = nullptr; rte_eth_rx_burst(far.id(), 0, &raw, 1) == 1;) {
      const mem::Mbuf packet(raw);
      packets.emplace_back(packet.bytes().begin(), packet.bytes().end());
    }
    return packets;
  }

  // The address that the one packet sent asks for.
  [[nodiscard]] Ipv4 asked_for() const {
    const std::vector<Buffer> packets = sent();
    return packets.size() == 1 ? read_arp(packets[0]).value_or(Arp{}).target.ip : 0;
  }

  RingPortPair ports;
  Port far{port_name(ports.link(1)), 1500};
  std::unique_ptr<Link> link = open_link(ports.link(0) + ",gw=192.0.2.254", {});
  Counters counters;
  std::unique_ptr<Queue> queue = link->open_queue(counters);
  Ipv4 own_ip = ip("192.0.2.1");
  Station neighbour{{{2, 0, 0, 0, 0, 7}}, ip("192.0.2.7")};
  Time now = 1s;
  std::vector<Buffer> announcement;
};

TEST_F(Ethdev, AnnouncesItselfAndAnswersArp) {
  ASSERT_EQ(announcement.size(), 1U);
  EXPECT_EQ(read_arp(announcement[0]).value_or(Arp{}).target.ip, own_ip);
  arrive(arp({true, neighbour, {.ip = own_ip}}));
  const std::vector<Buffer> replies = sent();
  ASSERT_EQ(replies.size(), 1U);
  const Arp reply = read_arp(replies[0]).value_or(Arp{.is_request = true});
  EXPECT_FALSE(reply.is_request);
  EXPECT_EQ(reply.sender.ip, own_ip);
}

TEST_F(Ethdev, HoldsAFrameUntilItsNeighbourAnswers) {
  transmit("192.0.2.7:5000");
  EXPECT_EQ(asked_for(), neighbour.ip);
  arrive(arp({false, neighbour, {.ip = own_ip}}));
  queue->receive(now);
  const std::vector<Buffer> packets = sent();
  ASSERT_EQ(packets.size(), 1U);
  Incoming datagram;
  ASSERT_EQ(classify(packets[0], neighbour.ip, datagram), PacketKind::udp);
  EXPECT_TRUE(std::ranges::equal(datagram.frame, test::pattern(10, 0)));
  EXPECT_EQ(packets[0][5], std::byte{7});
}

TEST_F(Ethdev, ReachesOtherNetworksByTheGatewayAndGivesUpInTime) {
  transmit("198.51.100.1");
  EXPECT_EQ(asked_for(), ip("192.0.2.254"));
  queue->receive(now + 1s);
  EXPECT_EQ(counters.link_dropped_no_route, 1U);
}

TEST_F(Ethdev, TakesLengthsFromTheHeaders) {
  for (std::size_t size = 0; size <= 20; ++size) {
    Buffer padded = udp(size);
    padded.resize(64);
    const std::span<const Incoming> datagrams = arrive(padded);
    ASSERT_EQ(datagrams.size(), 1U);
    EXPECT_EQ(datagrams[0].frame.size(), size);
    EXPECT_EQ(datagrams[0].from, Address::parse("192.0.2.7:5000"));
  }
}

TEST_F(Ethdev, CountsEverythingElseAndFreesIt) {
  Buffer lldp = udp(30);
  mem::store(&lldp[kIp - 2], RTE_BE16(RTE_ETHER_TYPE_LLDP));
  Buffer bad_checksum = udp(30);
  bad_checksum[kIp + 8] ^= std::byte{1};
  Buffer long_udp = udp(30);
  mem::store(&long_udp[kUdp + 4], RTE_BE16(39));
  Buffer short_arp = arp({true, neighbour, {.ip = own_ip}});
  short_arp.pop_back();
  using Ip = rte_ipv4_hdr;
  const std::vector<std::pair<Buffer, std::uint64_t Counters::*>> cases{
      {lldp, &Counters::link_dropped_foreign},
      {arp({true, neighbour, {.ip = ip("192.0.2.9")}}), &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Ip& h) { h.dst_addr ^= 1U << 30U; }), &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Ip& h) { h.next_proto_id = IPPROTO_TCP; }),
       &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Ip& h) { h.next_proto_id = IPPROTO_ICMP; }),
       &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Ip& h) { h.fragment_offset = RTE_BE16(RTE_IPV4_HDR_MF_FLAG); }),
       &Counters::link_dropped_ip_fragment},
      {with_ip(udp(30), [](Ip& h) { h.fragment_offset = RTE_BE16(1); }),
       &Counters::link_dropped_ip_fragment},
      {with_ip(udp(30), [](Ip& h) { h.total_length = RTE_BE16(59); }),
       &Counters::link_dropped_malformed},
      {with_ip(udp(30), [](Ip& h) { h.total_length = RTE_BE16(24); }),
       &Counters::link_dropped_malformed},
      {bad_checksum, &Counters::link_dropped_malformed},
      {long_udp, &Counters::link_dropped_malformed},
      {short_arp, &Counters::link_dropped_malformed},
      {Buffer(10), &Counters::link_dropped_malformed},
  };
  const unsigned ten_pools = 10 * far.pool().get()->size;
  for (const auto& [packet, counter] : cases) {
    const std::uint64_t before = counters.*counter;
    for (unsigned i = 0; i < ten_pools; ++i) {
      ASSERT_TRUE(arrive(packet).empty());
    }
    EXPECT_EQ(counters.*counter, before + ten_pools);
  }
  EXPECT_EQ(arrive(udp(30)).size(), 1U);
  queue->receive(now);
  EXPECT_EQ(far.pool().in_use(), 0U);
}

TEST_F(Ethdev, UnroutableFramesReturnToThePool) {
  const unsigned ten_pools = 10 * link->pool().get()->size;
  for (unsigned i = 0; i < ten_pools; ++i) {
    transmit("192.0.2.99");
  }
  queue->receive(now + 1s);
  EXPECT_EQ(sent().size(), 2U);
  EXPECT_EQ(counters.link_dropped_no_route, ten_pools);
  EXPECT_EQ(link->pool().in_use(), 0U);
}

TEST_F(Ethdev, AFullPortPushesBackAndLosesNothing) {
  arrive(arp({false, neighbour, {.ip = own_ip}}));
  std::size_t taken = 0;
  while (transmit("192.0.2.7") == 1) {
    ++taken;
  }
  std::size_t arrived = sent().size();
  queue->receive(now);
  arrived += sent().size();
  EXPECT_EQ(arrived, taken);
}

TEST(Neighbours, AFullCacheMakesRoom) {
  Neighbours cache(16);
  for (Ipv4 address = 1; address <= 100; ++address) {
    cache.learn({.ip = address}, true, 0s);
    EXPECT_NE(cache.resolve(address, 1s).mac, nullptr);
  }
  EXPECT_FALSE(cache.resolve(100, 29s).ask);
  EXPECT_TRUE(cache.resolve(100, 31s).ask);
}

}  // namespace
}  // namespace tern::link
