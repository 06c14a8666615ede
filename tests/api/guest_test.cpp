// Tern inside an application that owns the port, the pool and the loop.
#include <gmock/gmock.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>

#include <filesystem>
#include <fstream>

#include "api/two_workers.hpp"
#include "pmd_glue/ethdev/discovery.hpp"
#include "support/far_port.hpp"

namespace tern::test {
namespace {

using testing::HasSubstr;

// The application has both ends of a ring port pair, with two queues each. It forwards what arrives
// on queue 0 of one end, and Tern has a host at each.
class Guest : public testing::Test {
 protected:
  [[nodiscard]] Config config(unsigned end, const std::string& more = "") const {
    return {.link = "guest:" + port_name(ports, end) + ",ip=192.0.2." + std::to_string(end + 1) +
                    "/24,pool=" + host.at(end).pool().get()->name + more};
  }

  // One turn of the application's loop.
  void turn(Context& context, unsigned end) {
    std::array<rte_mbuf*, 32> burst{};
    const std::uint16_t port = host.at(end).id();
    const std::size_t left =
        context.feed(std::span(burst).first(rte_eth_rx_burst(port, 0, burst.data(), burst.size())));
    for (rte_mbuf* raw : std::span(burst).first(left)) {
      const mem::Mbuf packet(raw);
      foreign.at(end).emplace_back(packet.bytes().begin(), packet.bytes().end());
    }
    const auto count = static_cast<std::uint16_t>(context.drain(burst));
    ASSERT_EQ(rte_eth_tx_burst(port, 0, burst.data(), count), count);
  }

  void exchange(const std::string& more, std::size_t size,
                const std::function<void(Worker&)>& meanwhile = {}) {
    Context left(config(0, more));
    Context right(config(1, more));
    EXPECT_EQ(left.mode(), Mode::inlined);
    const Buffer message = pattern(size, 1);
    Buffer arrived(size);
    Worker a(left);
    Worker b(right);
    Request sent;
    Request received;
    accept(b.receive({}, arrived, {.request = &received}));
    accept(a.send(a.connect(b.address()), 0, message, {.request = &sent}));
    for (const auto start = std::chrono::steady_clock::now(); !b.test(received) || !a.test(sent);
         a.poll(), b.poll()) {
      ASSERT_LT(std::chrono::steady_clock::now() - start, kPatience);
      if (meanwhile) {
        meanwhile(b);
      }
      turn(left, 0);
      turn(right, 1);
    }
    EXPECT_TRUE(arrived == message);
    a.close(CloseMode::force);
    b.close(CloseMode::force);
  }

  void empty_the_wire() const {
    for (std::uint16_t queue = 0; queue < 4; ++queue) {
      std::ignore = host.at(queue / 2).take(queue % 2);
    }
  }

  RingPortPair ports{2};
  std::array<FarPort, 2> host{FarPort(port_name(ports, 0), 2), FarPort(port_name(ports, 1), 2)};
  std::array<std::vector<Buffer>, 2> foreign;
  link::Interface stranger{{{{2, 0, 0, 0, 0, 7}}, Address::parse("192.0.2.7").ip}};
};

TEST_F(Guest, ForeignFramesComeBackUntouchedAndThePortWorksOnAfterwards) {
  std::vector<Buffer> forwarded;
  exchange("", 1U << 20U, [&](const Worker& b) {
    const Address elsewhere{Address::parse("192.0.2.9").ip, b.address().port};
    const Address unbound{b.address().ip, 53};
    const std::size_t size = forwarded.size() % 1000;
    for (const Buffer& frame : {host[0].udp(stranger, elsewhere, size),
                                host[0].udp(stranger, unbound, size), pattern(size, size)}) {
      host[0].put(forwarded.emplace_back(frame));
    }
  });
  // Both the application and Tern see ARP.
  std::vector<Buffer> seen = foreign[1];
  std::ranges::copy(host[1].take(), std::back_inserter(seen));
  const auto is_arp = [](const Buffer& frame) {
    return frame.size() == 42 && mem::load<rte_be16_t>(&frame[12]) == RTE_BE16(RTE_ETHER_TYPE_ARP);
  };
  EXPECT_GT(std::erase_if(seen, is_arp), 0U);
  EXPECT_TRUE(seen == forwarded);

  rte_eth_link state{};
  ASSERT_EQ(rte_eth_link_get_nowait(host[1].id(), &state), 0);
  EXPECT_EQ(state.link_status, RTE_ETH_LINK_UP);
  host[0].put(forwarded[0]);
  EXPECT_EQ(host[1].take().size(), 1U);
}

TEST_F(Guest, ALentQueuePairLeavesTheOthersAlone) {
  std::size_t forwarded = 0;
  exchange(",queue=1", 1U << 20U, [&](const Worker& b) {
    host[0].put(host[0].udp(stranger, b.address(), 10));
    ++forwarded;
  });
  EXPECT_EQ(foreign[1].size(), forwarded);
}

TEST_F(Guest, TwoHundredOpensAndClosesLeakNothing) {
  const auto usage = [&] {
    empty_the_wire();
    rte_malloc_socket_stats heap{};
    rte_malloc_get_socket_stats(0, &heap);
    const auto entries = [](const char* folder) {
      return std::distance(std::filesystem::directory_iterator(folder), {});
    };
    return std::tuple(heap.alloc_count, heap.heap_allocsz_bytes, host[0].pool().in_use(),
                      host[1].pool().in_use(), entries("/proc/self/fd"));
  };
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto before = usage();
  const auto threads_before = threads();
  for (int i = 0; i < 200; ++i) {
    exchange(i % 2 == 0 ? "" : ",queue=1", 50'000);
    ASSERT_EQ(usage(), before) << i;
  }
  // A thread that has been joined can stay listed for a moment.
  EXPECT_LE(threads(), threads_before + 2);
}

TEST_F(Guest, WhatItCannotUseIsRefusedWithTheRemedy) {
  const auto error = [](const Config& tried) {
    return error_from([&] { const Context context(tried); });
  };
  EXPECT_THAT(error(config(0, ",queue=2")),
              HasSubstr("has set up 2 queue pairs, and this needs 3"));
  EXPECT_THAT(error(config(0, "x")), HasSubstr("there is no mbuf pool"));
  EXPECT_THAT(error(config(0, ",mtu=9000")), HasSubstr("allow an mtu of 1500, not 9000"));
  EXPECT_THAT(error({.link = ports.link(0)}), HasSubstr("write guest: in place of ethdev:"));
  const mem::MbufPool tiny(7, RTE_MBUF_DEFAULT_DATAROOM, SOCKET_ID_ANY);
  EXPECT_THAT(
      error({.link = "guest:" + port_name(ports, 0) + ",ip=192.0.2.1/24,pool=" + tiny.get()->name}),
      HasSubstr("has 7 mbufs; give it at least 511"));
  rte_eth_dev_stop(host[1].id());
  EXPECT_THAT(error(config(1, ",queue=0")), HasSubstr("has not started it"));
  const Context first(config(0, ",queue=1"));
  EXPECT_THAT(error(config(0, ",queue=1")), HasSubstr("in use by another context"));
}

}  // namespace
}  // namespace tern::test
