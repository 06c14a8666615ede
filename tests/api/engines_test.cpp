// Several engines, and several rails, through the public API.
#include <gmock/gmock.h>
#include <rte_lcore.h>

#include <mutex>
#include <set>
#include <thread>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

// Both ways, at once.
void exchange(TestWorker& worker, const Address& other, std::size_t size) {
  const Buffer message = pattern(size, 1);
  const Peer peer = worker.connect(other);
  for (int round = 0; round < 10; ++round) {
    Buffer arrived(size);
    ASSERT_EQ(worker.receive({.from = peer, .buffer = arrived, .user = 1}), Status::ok);
    ASSERT_EQ(worker.send({peer, 0, message, 2}), Status::ok);
    ASSERT_EQ(worker.status_of(1), Status::ok);
    ASSERT_EQ(worker.status_of(2), Status::ok);
    ASSERT_TRUE(arrived == message);
  }
}

using Engines = testing::TestWithParam<Mode>;

// Queue N of a ring port faces queue N, so frames between even and odd ports need a hand-off.
TEST_P(Engines, WorkersOnEveryEngineTalkToWorkersOnEvery) {
  const RingPortPair ports(2);
  const auto config = [&](unsigned end) {
    return Config{.link = ports.link(end),
                  .mode = GetParam(),
                  .faults = {.loss = 0.01},
                  .settings = {.engines = 2}};
  };
  Context left(config(0));
  Context right(config(1));
  std::deque<TestWorker> workers;
  for (const auto& [here, there] : {std::pair(100, 100), {101, 101}, {102, 103}, {0, 0}, {0, 0}}) {
    workers.emplace_back(left, here);
    workers.emplace_back(right, there);
  }
  {
    std::deque<std::jthread> threads;
    for (std::size_t i = 0; i < workers.size(); ++i) {
      threads.emplace_back(exchange, std::ref(workers[i]), workers[i ^ 1U].address(), 100'000);
    }
  }
  EXPECT_GT(workers[1].counters().link_hand_offs, 500U);
  EXPECT_GT(workers[2].counters().link_hand_offs, 500U);
}

TEST(EngineLcores, EachEngineRunsOnItsOwn) {
  Context context({.mode = Mode::dedicated, .settings = {.engines = 2}});
  // A copier runs on its worker's engine.
  const auto note_lcore = [](void* lcore, void*, const void*, std::size_t) {
    *static_cast<unsigned*>(lcore) = rte_lcore_id();
    return true;
  };
  std::array<unsigned, 4> lcores{};
  std::deque<TestWorker> workers;
  const Buffer message(8);
  for (unsigned& lcore : lcores) {
    TestWorker& worker = workers.emplace_back(context);
    const MemoryKind kind = worker.register_memory_kind({note_lcore, note_lcore, &lcore});
    accept(worker.send(worker.connect(worker.address()), 0,
                       Layout::contiguous(message.data(), message.size()).in(kind)));
    EXPECT_EQ(worker.status_of(0), Status::ok);
  }
  EXPECT_THAT(lcores, testing::ElementsAre(2, 1, 2, 1));
}

TEST_P(Engines, RailsOfDifferentKindsAndVersionsCarryOneConnection) {
  const RingPortPair ports;
  const auto config = [&](unsigned end) {
    return Config{.link = "udp:127.0.0.1;udp:[::1];" + ports.link(end),
                  .mode = GetParam(),
                  .faults = {.loss = 0.01},
                  .settings = {.source_ports = 1 + end}};
  };
  Context left(config(0));
  Context right(config(1));
  TestWorker a(left);
  TestWorker b(right);
  {
    const std::jthread other(exchange, std::ref(b), a.address(), 1U << 20U);
    exchange(a, b.address(), 1U << 20U);
  }
  EXPECT_EQ(a.counters().connections_opened, 1U);
  EXPECT_GE(a.counters().paths_up, 2U);
  EXPECT_GE(b.counters().paths_up, 5U);
}

INSTANTIATE_TEST_SUITE_P(, Engines, testing::Values(Mode::inlined, Mode::dedicated),
                         [](const auto& each) { return std::string(to_string(each.param)); });

TEST(IpVersions, AnAddressThatNoLinkCanReachIsRefused) {
  Context context;
  Worker worker(context);
  EXPECT_THAT(error_from([&] { worker.connect(Address::parse("[::1]:9")); }),
              testing::HasSubstr("[::1]:9: no link of this worker has that IP version"));
}

}  // namespace
}  // namespace tern::test
