// How frames reach the queue that owns their port.
#include <rte_dev.h>
#include <rte_thash.h>

#include <array>

#include "mempool/transmit_batch.hpp"
#include "pmd_glue/ethdev/discovery.hpp"
#include "pmd_glue/link.hpp"
#include "sim/dice.hpp"
#include "support/far_port.hpp"

namespace tern::link {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t kQueues = 3;

class HandOff : public testing::Test {
 protected:
  HandOff() {
    for (std::size_t i = 0; i < kQueues; ++i) {
      queues.at(i) = links[0]->open_queue(counters.at(i));
    }
  }

  RingPortPair ports{kQueues};
  test::FarPort far{test::port_name(ports, 1), kQueues};
  Links links = open_links(ports.link(0), {.engines = kQueues});
  std::array<Counters, kQueues> counters;
  std::array<std::unique_ptr<Queue>, kQueues> queues;
  Ip own_ip = links[0]->shape().address.ip;
  Interface neighbour{{{{2, 0, 0, 0, 0, 7}}, Address::parse("192.0.2.7").ip}};
};

TEST_F(HandOff, FramesSpreadInAnUnknownWayReachTheirOwnerAndAreCounted) {
  sim::Dice dice(1);
  const std::array bound{queues[0]->bind(0), queues[1]->bind(0), queues[2]->bind(0)};
  EXPECT_THROW(queues[0]->bind(bound[1]), Error);
  std::array<std::size_t, kQueues> expected{};
  std::array<std::size_t, kQueues> arrived{};
  std::uint64_t misplaced = 0;
  for (int round = 0; round < 30'000; ++round) {
    const std::size_t owner = dice.between(0, kQueues - 1);
    const auto queue = static_cast<std::uint16_t>(dice.between(0, kQueues - 1));
    if (round < 29'000) {
      far.put(far.udp(neighbour, {own_ip, bound.at(owner)}, 40), queue);
      ++expected.at(owner);
      misplaced += queue != owner ? 1 : 0;
    }
    const std::size_t polled = dice.between(0, kQueues - 1);
    for (const Incoming& datagram : queues.at(polled)->receive(1s)) {
      ASSERT_EQ(datagram.to_port, bound.at(polled));
      ++arrived.at(polled);
    }
  }
  EXPECT_EQ(arrived, expected);
  EXPECT_EQ(counters[0].link_hand_offs + counters[1].link_hand_offs + counters[2].link_hand_offs,
            misplaced);
  EXPECT_EQ(far.pool().in_use(), 0U);
}

TEST_F(HandOff, AQueueThatIsNotPolledCostsOnlyItsOwnFrames) {
  const std::uint16_t stalled = queues[1]->bind(0);
  for (int i = 0; i < 20'000; ++i) {
    far.put(far.udp(neighbour, {own_ip, stalled}, 40));
    ASSERT_TRUE(queues[0]->receive(1s).empty());
  }
  EXPECT_EQ(counters[0].link_dropped_hand_off + far.pool().in_use(), 20'000U);
  far.put(far.udp(neighbour, {own_ip, queues[0]->bind(0)}, 40));
  EXPECT_EQ(queues[0]->receive(1s).size(), 1U);
}

TEST_F(HandOff, EveryQueueLearnsFromOneRequestAndOnlyOneAnswers) {
  far.put(far.make([&](mem::Mbuf& packet) { write_request(packet, neighbour, own_ip, nullptr); }),
          1);
  for (const std::size_t queue : {1U, 0U, 2U}) {
    queues.at(queue)->receive(1s);
    EXPECT_EQ(counters.at(queue).link_arp_replies, queue == 1 ? 1U : 0U);
  }
  TransmitBatch batch(queues[2]->pool(), 1, links[0]->shape().header_bytes, links[0]->mapped);
  mem::copy(batch.add({{neighbour.own.ip, 5000}, 2}, 10), test::pattern(10, 0));
  queues[2]->transmit(batch.frames(), 1s);
  EXPECT_EQ(far.take(2).at(0)[5], std::byte{7});
}

// The null driver carries nothing, but keeps an RSS key and table as a NIC does.
TEST(Rss, TheKeyAndTableThatAPortIsGivenSendEveryPortToItsHome) {
  ASSERT_EQ(rte_dev_probe("net_null0"), 0);
  std::uint16_t id = 0;
  rte_eth_dev_info info{};
  ASSERT_EQ(rte_eth_dev_get_port_by_name("net_null0", &id), 0);
  ASSERT_EQ(rte_eth_dev_info_get(id, &info), 0);
  sim::Dice dice(1);
  for (const auto& [ip, words] : {std::pair("192.0.2.1/24", 3U), std::pair("2001:db8::1/64", 9U)}) {
    const Links links = open_links(std::string("ethdev:net_null0,ip=") + ip, {.engines = kQueues});
    alignas(std::uint32_t) std::array<std::uint8_t, 40> key{};
    rte_eth_rss_conf conf{};
    conf.rss_key = key.data();
    conf.rss_key_len = key.size();
    std::vector<rte_eth_rss_reta_entry64> table(info.reta_size / 64, {UINT64_MAX, {}});
    ASSERT_EQ(rte_eth_dev_rss_hash_conf_get(id, &conf), 0);
    ASSERT_EQ(rte_eth_dev_rss_reta_query(id, table.data(), info.reta_size), 0);
    for (int i = 0; i < 1000; ++i) {
      // Two addresses, and then the two ports.
      std::array<std::uint32_t, 9> tuple{};
      std::ranges::generate(tuple, [&] { return static_cast<std::uint32_t>(dice.next()); });
      const std::uint32_t entry = rte_softrss(tuple.data(), words, key.data()) % info.reta_size;
      ASSERT_EQ(table[entry / 64].reta[entry % 64],
                home_of(static_cast<std::uint16_t>(tuple.at(words - 1)), kQueues));
    }
  }
  rte_dev_remove(info.device);
}

}  // namespace
}  // namespace tern::link
