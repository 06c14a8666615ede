// The ethdev link against hand-made packets, on a ring port whose other end the test drives.
#include <gtest/gtest.h>
#include <rte_ethdev.h>

#include <tern/eal.hpp>

#include "mempool/transmit_batch.hpp"
#include "pmd_glue/ethdev/discovery.hpp"
#include "pmd_glue/ethdev/neighbours.hpp"
#include "pmd_glue/link.hpp"
#include "support/far_port.hpp"

namespace tern::link {
namespace {

using namespace std::chrono_literals;
using test::Buffer;

constexpr std::size_t kIp = RTE_ETHER_HDR_LEN;
constexpr std::size_t kUdp = kIp + sizeof(rte_ipv4_hdr);
constexpr std::uint16_t kPort = 4000;

Ip ip(const char* text) {
  return Address::parse(text).ip;
}

class Ethdev : public testing::Test {
 protected:
  explicit Ethdev(const std::string& options = "ip=192.0.2.1/24,gw=192.0.2.254",
                  const char* other = "192.0.2.7")
      : link(std::move(open_links("ethdev:" + test::port_name(ports, 0) + "," + options, {})[0])),
        neighbour{.own = {{{2, 0, 0, 0, 0, 7}}, ip(other)},
                  .ipv6 = !Address::parse(other).is_ipv4()} {
    queue->bind(kPort);
    queue->receive(now);
    announcement = far.take();
  }

  [[nodiscard]] Buffer udp(std::size_t payload) const {
    return far.udp(neighbour, {own_ip, kPort}, payload);
  }

  static Buffer with_ip(Buffer packet, void (*change)(rte_ipv4_hdr&)) {
    auto& header = *reinterpret_cast<rte_ipv4_hdr*>(&packet[kIp]);
    change(header);
    header.hdr_checksum = 0;
    header.hdr_checksum = rte_ipv4_cksum(&header);
    return packet;
  }

  [[nodiscard]] Buffer request(const Ip& wanted) const {
    return far.make([&](mem::Mbuf& packet) { write_request(packet, neighbour, wanted, nullptr); });
  }

  [[nodiscard]] Buffer answer() const {
    return far.make([&](mem::Mbuf& packet) { write_answer(packet, neighbour, {.ip = own_ip}); });
  }

  std::span<const Incoming> arrive(const Buffer& bytes) {
    far.put(bytes);
    return queue->receive(now);
  }

  std::size_t transmit(const Ip& to) {
    TransmitBatch batch(queue->pool(), 1, link->shape().header_bytes, link->mapped);
    mem::copy(batch.add({{to, 5000}, kPort}, 10), test::pattern(10, 0));
    return queue->transmit(batch.frames(), now);
  }

  // As the neighbour reads the one packet.
  [[nodiscard]] Discovery discovery_in(const std::vector<Buffer>& packets) const {
    EXPECT_EQ(packets.size(), 1U);
    const mem::Mbuf packet = far.to_mbuf(packets.at(0));
    Incoming message;
    const PacketKind kind = classify(*packet.get(), neighbour, message);
    return read_discovery(kind, *packet.get(), message, neighbour).value_or(Discovery{});
  }

  RingPortPair ports;
  test::FarPort far{test::port_name(ports, 1)};
  std::unique_ptr<Link> link;
  Counters counters;
  std::unique_ptr<Queue> queue = link->open_queue(counters);
  Ip own_ip = link->shape().address.ip;
  Interface neighbour;
  Time now = 1s;
  std::vector<Buffer> announcement;
};

struct Network {
  const char* options;
  const char* neighbour;
  const char* gateway;
  const char* far_away;
  std::uint16_t vlan = 0;
};

class EthdevHost : public Ethdev, public testing::WithParamInterface<Network> {
 protected:
  EthdevHost() : Ethdev(GetParam().options, GetParam().neighbour) {
    neighbour.vlan = GetParam().vlan;
  }
};

INSTANTIATE_TEST_SUITE_P(, EthdevHost,
                         testing::Values(Network{"ip=192.0.2.1/25,gw=192.0.2.126", "192.0.2.7",
                                                 "192.0.2.126", "192.0.2.129"},
                                         Network{"ip=192.0.2.1/24,gw=192.0.2.9,vlan=7", "192.0.2.7",
                                                 "192.0.2.9", "10.0.0.1", 7},
                                         Network{"ip=2001:db8::1/64,gw=fe80::1", "2001:db8::7",
                                                 "fe80::1", "2001:db8:1::1"},
                                         Network{"ip=2001:db8::1/64,gw=2001:db8::9,vlan=7",
                                                 "2001:db8::7", "2001:db8::9", "2001:db9::1", 7}),
                         [](const auto& each) { return std::to_string(each.index); });

TEST_P(EthdevHost, AnnouncesItselfAndAnswersRequests) {
  EXPECT_EQ(discovery_in(announcement).target, own_ip);
  arrive(request(own_ip));
  const Discovery reply = discovery_in(far.take());
  EXPECT_FALSE(reply.is_request);
  EXPECT_EQ(reply.sender.ip, own_ip);
}

TEST_P(EthdevHost, SeesACongestionMark) {
  EXPECT_FALSE(arrive(udp(10))[0].marked);
  Buffer packet = udp(10);
  std::byte* header = &packet[kIp + (neighbour.vlan != 0 ? sizeof(rte_vlan_hdr) : 0)];
  // From ECT(0), which is how it was sent.
  header[1] |= neighbour.ipv6 ? std::byte{0x10} : std::byte{0x01};
  if (auto* ipv4 = reinterpret_cast<rte_ipv4_hdr*>(header); !neighbour.ipv6) {
    ipv4->hdr_checksum = 0;
    ipv4->hdr_checksum = rte_ipv4_cksum(ipv4);
  }
  const std::span<const Incoming> marked = arrive(packet);
  ASSERT_EQ(marked.size(), 1U);
  EXPECT_TRUE(marked[0].marked);
}

TEST_P(EthdevHost, HoldsAFrameUntilItsNeighbourAnswers) {
  transmit(neighbour.own.ip);
  EXPECT_EQ(discovery_in(far.take()).target, neighbour.own.ip);
  arrive(answer());
  queue->receive(now);
  const std::vector<Buffer> packets = far.take();
  ASSERT_EQ(packets.size(), 1U);
  Incoming datagram;
  const mem::Mbuf packet = far.to_mbuf(packets[0]);
  ASSERT_EQ(classify(*packet.get(), neighbour, datagram), PacketKind::udp);
  EXPECT_TRUE(std::ranges::equal(datagram.frame, test::pattern(10, 0)));
  EXPECT_EQ(packets[0][5], std::byte{7});
}

TEST_P(EthdevHost, AnswersAStrangerAtItsEthernetAddressAndForgetsIt) {
  const Incoming hello = arrive(udp(40))[0];
  TransmitBatch batch(queue->pool(), 1, link->shape().header_bytes, link->mapped);
  mem::copy(batch.add({.to = hello.from, .to_stranger = true}, 10), test::pattern(10, 0));
  batch.frames().back().answer(hello);
  queue->transmit(batch.frames(), now);
  const std::vector<Buffer> packets = far.take();
  ASSERT_EQ(packets.size(), 1U);
  EXPECT_EQ(packets[0][5], std::byte{7});
  transmit(neighbour.own.ip);
  EXPECT_TRUE(discovery_in(far.take()).is_request);
}

TEST_P(EthdevHost, ReachesOtherNetworksByTheGatewayAndGivesUpInTime) {
  transmit(ip(GetParam().far_away));
  EXPECT_EQ(discovery_in(far.take()).target, ip(GetParam().gateway));
  queue->receive(now + 1s);
  EXPECT_EQ(counters.link_dropped_no_route, 1U);
}

TEST_P(EthdevHost, FindsANeighbourThatChangedItsAddressUnannounced) {
  arrive(answer());
  neighbour.own.mac.addr_bytes[5] = 8;
  bool found = false;
  for (const Time end = now + 6s; now < end && !found; now += 100ms) {
    transmit(neighbour.own.ip);
    for (const Buffer& packet : far.take()) {
      found |= packet[5] == std::byte{8};
      if ((packet[0] & std::byte{1}) != std::byte{0}) {
        arrive(answer());
      }
    }
  }
  EXPECT_TRUE(found);
}

TEST_P(EthdevHost, TakesOnlyItsOwnVlanAndSurvivesEveryCutPacket) {
  for (const Buffer& whole : {udp(30), request(own_ip), answer()}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      EXPECT_TRUE(arrive(Buffer(whole.data(), whole.data() + size)).empty());
    }
  }
  EXPECT_EQ(counters.link_arp_replies, 0U);
  EXPECT_EQ(arrive(udp(30)).size(), 1U);
  neighbour.vlan ^= 7U;
  EXPECT_TRUE(arrive(udp(30)).empty());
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
  Buffer short_arp = request(own_ip);
  short_arp.pop_back();
  using Header = rte_ipv4_hdr;
  const std::vector<std::pair<Buffer, std::uint64_t Counters::*>> cases{
      {lldp, &Counters::link_dropped_foreign},
      {request(ip("192.0.2.9")), &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Header& h) { h.dst_addr ^= 1U << 30U; }),
       &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Header& h) { h.next_proto_id = IPPROTO_TCP; }),
       &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Header& h) { h.next_proto_id = IPPROTO_ICMP; }),
       &Counters::link_dropped_foreign},
      {with_ip(udp(30), [](Header& h) { h.fragment_offset = RTE_BE16(RTE_IPV4_HDR_MF_FLAG); }),
       &Counters::link_dropped_ip_fragment},
      {with_ip(udp(30), [](Header& h) { h.fragment_offset = RTE_BE16(1); }),
       &Counters::link_dropped_ip_fragment},
      {with_ip(udp(30), [](Header& h) { h.total_length = RTE_BE16(59); }),
       &Counters::link_dropped_malformed},
      {with_ip(udp(30), [](Header& h) { h.total_length = RTE_BE16(24); }),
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
  const unsigned ten_pools = 10 * queue->pool().get()->size;
  for (unsigned i = 0; i < ten_pools; ++i) {
    transmit(ip("192.0.2.99"));
  }
  queue->receive(now + 1s);
  EXPECT_EQ(far.take().size(), 2U);
  EXPECT_EQ(counters.link_dropped_no_route, ten_pools);
  EXPECT_EQ(queue->pool().in_use(), 0U);
}

TEST_F(Ethdev, AFullPortPushesBackAndLosesNothing) {
  arrive(answer());
  std::size_t taken = 0;
  while (transmit(neighbour.own.ip) == 1) {
    ++taken;
  }
  std::size_t arrived = far.take().size();
  queue->receive(now);
  arrived += far.take().size();
  EXPECT_EQ(arrived, taken);
}

TEST_F(Ethdev, PacketsThatThePortKeepsRefusingAreDroppedInTime) {
  arrive(answer());
  while (transmit(neighbour.own.ip) == 1) {
  }
  now += 1s;
  queue->receive(now);
  EXPECT_GT(counters.link_dropped_send_error, 0U);
  EXPECT_EQ(transmit(neighbour.own.ip), 1U);
}

TEST(Neighbours, AFullCacheMakesRoomAndASilentNeighbourIsForgotten) {
  Neighbours cache(16, SOCKET_ID_ANY);
  Ip address{};
  for (int i = 0; i < 100; ++i) {
    ++address[15];
    cache.learn({.ip = address}, true, 0s);
    EXPECT_NE(cache.resolve(address, 1s).mac, nullptr);
  }
  EXPECT_EQ(cache.resolve(address, 3s).ask, Neighbours::Ask::nobody);
  EXPECT_EQ(cache.resolve(address, 4s).ask, Neighbours::Ask::the_neighbour);
  for (const Time now : {5s, 6s, 7s}) {
    const Neighbours::Answer answer = cache.resolve(address, now);
    EXPECT_EQ(answer.ask, Neighbours::Ask::everyone);
    EXPECT_NE(answer.mac, nullptr);
  }
  EXPECT_EQ(cache.resolve(address, 8s).mac, nullptr);
}

}  // namespace
}  // namespace tern::link
