// The kernel UDP link, and the fault wrapper over it, on loopback.
#include <gtest/gtest.h>

#include <algorithm>

#include "mempool/transmit_batch.hpp"
#include "pmd_glue/faulty_queue.hpp"
#include "pmd_glue/ip.hpp"
#include "pmd_glue/link.hpp"
#include "pmd_glue/udp_socket.hpp"
#include "support/pattern.hpp"

namespace tern::link {
namespace {

using namespace std::chrono_literals;
using test::Buffer;

class Udp : public testing::Test {
 protected:
  void open(const Faults& faults) {
    queue = link->open_queue(counters);
    set_faults(queue, *link, faults, counters);
    route.from_port = queue->bind(0);
    route.to = {link->shape().address.ip, route.from_port};
  }

  // Loopback delivers within the send.
  std::vector<Buffer> echo(const std::vector<Buffer>& frames) {
    TransmitBatch batch(queue->pool(), TransmitBatch::kLargestBurst, 0, link->mapped);
    for (const Buffer& frame : frames) {
      mem::copy(batch.add(route, frame.size()), frame);
    }
    EXPECT_EQ(queue->transmit(batch.frames(), now), frames.size());
    now += 1s;
    std::vector<Buffer> received;
    bursts = 0;
    for (auto burst = queue->receive(now); !burst.empty(); burst = queue->receive(now), ++bursts) {
      for (const Incoming& datagram : burst) {
        received.emplace_back(datagram.frame.begin(), datagram.frame.end());
      }
    }
    return received;
  }

  static std::vector<Buffer> frames_of(std::size_t count, std::size_t size) {
    std::vector<Buffer> frames(count);
    std::ranges::generate(frames,
                          [size, seed = 0U]() mutable { return test::pattern(size, ++seed); });
    return frames;
  }

  std::unique_ptr<Link> link = std::move(open_links("udp:127.0.0.1", {})[0]);
  Counters counters;
  std::unique_ptr<Queue> queue;
  Route route;
  Time now{};
  int bursts = 0;
};

TEST_F(Udp, OffloadKeepsEveryFramesBounds) {
  open({});
  std::vector<Buffer> frames;
  for (const std::size_t size :
       {1472U, 1472U, 100U, 1472U, 36U, 36U, 37U, 1000U, 1000U, 999U, 1U}) {
    frames.push_back(test::pattern(size, frames.size()));
  }
  EXPECT_EQ(echo(frames), frames);
  EXPECT_EQ(queue->pool().in_use(), 0U);
}

TEST_F(Udp, ABurstCrossesTheKernelAsOneUnlessThePeerForbidsIt) {
  open({});
  const std::vector<Buffer> frames = frames_of(link->shape().burst, 1472);
  EXPECT_EQ(echo(frames), frames);
  EXPECT_EQ(bursts, 1);
  route.single_frames = true;
  EXPECT_EQ(echo(frames), frames);
  EXPECT_GT(bursts, 1);
}

TEST_F(Udp, ACongestionMarkIsSeenOverEitherVersion) {
  for (const std::string ip : {"127.0.0.1", "::1"}) {
    queue = nullptr;
    link = std::move(open_links("udp:" + ip, {})[0]);
    open({});
    const UdpSocket router({route.to.ip}, 0);
    const auto [level, option] = route.to.is_ipv4()
                                     ? std::pair<int, int>{IPPROTO_IP, IP_TOS}
                                     : std::pair<int, int>{IPPROTO_IPV6, IPV6_TCLASS};
    for (const int ecn : {IPTOS_ECN_ECT0, IPTOS_ECN_CE}) {
      SocketAddress to(route.to);
      ASSERT_EQ(setsockopt(router.descriptor(), level, option, &ecn, sizeof ecn), 0);
      ASSERT_EQ(sendto(router.descriptor(), "x", 1, 0, to.get(), to.size()), 1);
      const std::span<const Incoming> burst = queue->receive(now);
      ASSERT_EQ(burst.size(), 1U);
      EXPECT_EQ(burst[0].marked, ecn == IPTOS_ECN_CE) << ip;
    }
  }
}

TEST_F(Udp, FaultsHappenAtTheirRatesAndAreCounted) {
  open({.loss = 0.1, .duplicate = 0.05, .reorder = 0.05, .corrupt = 0.02});
  const std::vector<Buffer> frames = frames_of(40, 100);
  std::uint64_t arrived = 0;
  std::uint64_t damaged = 0;
  std::uint64_t late = 0;
  for (int round = 0; round < 250; ++round) {
    auto latest = frames.begin();
    for (const Buffer& frame : echo(frames)) {
      const auto found = std::ranges::find(frames, frame);
      ++arrived;
      damaged += found == frames.end() ? 1U : 0U;
      late += found < latest ? 1U : 0U;
      latest = found == frames.end() ? latest : std::max(latest, found);
    }
  }
  EXPECT_EQ(arrived, 10'000 - counters.faults_lost + counters.faults_duplicated);
  EXPECT_EQ(damaged, counters.faults_corrupted);
  EXPECT_NEAR(static_cast<double>(counters.faults_lost), 1000, 100);
  EXPECT_NEAR(static_cast<double>(counters.faults_duplicated), 450, 70);
  EXPECT_NEAR(static_cast<double>(damaged), 180, 50);
  EXPECT_NEAR(static_cast<double>(late), 380, 100);
  EXPECT_EQ(queue->pool().in_use(), 0U);
}

}  // namespace
}  // namespace tern::link
