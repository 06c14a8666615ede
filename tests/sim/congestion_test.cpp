// Short forms of tern-fabric's experiments, and what they do not reach.
#include "mempool/poison.hpp"
#include "sim/crowd.hpp"
#include "sim/pair.hpp"
#include "sim/scenarios.hpp"

namespace tern::sim {
namespace {

using Service = Flows::Service;

// The share of a link that `flows` fill over the next `duration`.
double share_over(Flows& flows, Duration duration) {
  const double before = flows.bits_received();
  flows.run(duration);
  return (flows.bits_received() - before) / static_cast<double>(duration.count()) /
         flows.fabric().shape().gbit_per_s;
}

TEST(SimFabric, RandomLossIsNotCongestion) {
  const double lossless = OneFlow{.messages = 30}.run().share_of_link;
  EXPECT_GT(lossless, 0.9);
  for (const auto& [loss, target] : {std::pair{0.001, 0.99}, {0.01, 0.96}, {0.05, 0.88}}) {
    EXPECT_GT((OneFlow{.loss = loss, .messages = 30}.run().share_of_link / lossless), target)
        << loss;
  }
}

TEST(SimFabric, ReorderingCausesFewResends) {
  for (const double share : {0.05, 1.0}) {
    EXPECT_LT((OneFlow{.reorder = share, .messages = 10}.run().needless_resends), 0.01) << share;
  }
}

TEST(SimFabric, AnIncastFillsTheLinkFairlyAndLetsCallsThrough) {
  for (const Incast& incast : {Incast{.messages = 1}, Incast{.messages = 1, .ecn = false},
                               Incast{.senders = 256, .messages = 1}}) {
    const Incast::Result result = incast.run();
    EXPECT_GT(result.share_of_link, 0.88);
    EXPECT_LT(result.dropped, 0.01);
    EXPECT_GT(result.fairness, 0.95);
    EXPECT_LT(result.call_p99, 50us);
  }
}

TEST(SimFabric, WindowsAloneHoldAnIncastThatIsNotPulled) {
  for (const Incast& incast :
       {Incast{.senders = 16, .service = Service::get},
        Incast{.senders = 32, .messages = 200, .bytes = 16384, .ecn = false}}) {
    const Incast::Result result = incast.run();
    EXPECT_GT(result.share_of_link, 0.85);
    EXPECT_LT(result.dropped, 0.01);
    EXPECT_GT(result.fairness, 0.9);
  }
}

TEST(SimFabric, APermutationFindsEveryPath) {
  for (const double slow_share : {1.0, 0.1}) {
    const Series series = Permutation{.slow_share = slow_share, .duration = 4ms}.run().over_time;
    EXPECT_GT((series[2].value + series[3].value) / 2, 0.88) << slow_share;
  }
}

TEST(SimFabric, AllToAllCompletesAndReturnsEveryBuffer) {
  const AllToAll::Result result = AllToAll{.endpoints = 96, .loss = 0.05}.run();
  EXPECT_GT(result.resends, 100U);
  EXPECT_EQ(result.buffers_out, 0U);
}

TEST(SimFabric, ALongPathFills) {
  EXPECT_GT(LongPath{.duration = 350ms}.run().over_time.back().value, 0.89);
}

TEST(SimFabric, MarksAloneKeepAQueueShort) {
  Flows flows({.leaves = 1, .hosts_per_leaf = 5}, {.queue_target = 10ms}, 1);
  for (std::size_t host = 1; host < 5; ++host) {
    flows.add({.from = host, .to = 0, .service = Service::get});
  }
  flows.run(1ms);
  EXPECT_GT(share_over(flows, 4ms), 0.85);
  EXPECT_LT(flows.fabric().port_to_host(0).bytes_waiting(flows.world.now()), 300'000);
  EXPECT_GT(flows.counters().frames_marked, 100U);
}

TEST(SimFabric, TheRateIsBackAtOnceAfterAStall) {
  Flows flows({}, {}, 1);
  flows.add({.from = 0, .to = 1, .bytes = 65536, .window = 32});
  flows.run(1ms);
  for (std::size_t stall = 0; stall < 10; ++stall) {
    const Duration length = 1ms * static_cast<int>(1 + stall);
    flows.world.node(stall % 2).stopped_until = flows.world.now() + length;
    flows.run(length + 30us);
    EXPECT_GT(share_over(flows, 200us), 0.85) << stall;
  }
  EXPECT_EQ(flows.counters().window_cuts, 0U);
}

TEST(SimFabric, EndsThatPollSeldomStillMoveAWindowEachTime) {
  for (const Duration away : {100us, 500us, 2000us}) {
    Flows flows({}, {}, 1);
    flows.add({.from = 0, .to = 1});
    flows.run(100us);
    const std::uint64_t before = flows.world.node(0).counters().frames_sent;
    // The two are never there together.
    for (std::size_t turn = 0; turn < 100; ++turn) {
      flows.world.node(turn % 2).stopped_until = flows.world.now() + away + 50us;
      flows.run(50us);
      flows.world.node(1 - (turn % 2)).stopped_until = flows.world.now() + away;
      flows.run(away);
    }
    EXPECT_GT(flows.world.node(0).counters().frames_sent - before, 50 * 200U) << away.count();
    EXPECT_EQ(flows.counters().window_cuts, 0U) << away.count();
  }
}

TEST(SimFabric, StalledSendersDoNotHoldUpAPull) {
  constexpr std::size_t kStalled = 30;
  Flows flows({.leaves = 1, .hosts_per_leaf = kStalled + 2}, {}, 1);
  for (std::size_t host = 1; host <= kStalled + 1; ++host) {
    flows.add({.from = host, .to = 0});
  }
  flows.run(500us);
  for (std::size_t host = 1; host <= kStalled; ++host) {
    flows.world.node(host).stopped_until = 1s;
  }
  flows.run(2ms);
  EXPECT_GT(share_over(flows, 3ms), 0.85);
  EXPECT_GT(flows.counters().pull_waits, kStalled);
}

TEST(SimFabric, ACallDoesNotWaitBehindEveryBusyPeer) {
  constexpr std::size_t kBusy = 60;
  Flows flows({.leaves = 1, .hosts_per_leaf = kBusy + 2}, {}, 1);
  flows.world.network.conditions.queue_frames = 32;
  for (std::size_t host = 1; host <= kBusy; ++host) {
    flows.add({.from = 0, .to = host, .bytes = 65536});
  }
  flows.add({.from = 0, .to = kBusy + 1, .bytes = 32, .window = 1, .service = Service::call});
  flows.run(1ms);
  const std::size_t calls = flows.call_times().size();
  flows.run(4ms);
  // A batch for each busy peer would take 240 us.
  EXPECT_GT(flows.call_times().size() - calls, 4ms / 60us);
  const auto [least, most] =
      std::ranges::minmax(std::span(flows.all()).first(kBusy), {}, &Flows::Flow::received);
  EXPECT_GT(2 * least.received, most.received);
}

// The rival keeps a window of its own in the port's queue, whatever the delay.
TEST(SimFabric, AFlowIsNotStarvedByOneThatIgnoresDelay) {
  Flows flows({.leaves = 1, .hosts_per_leaf = 3, .gbit_per_s = 10, .mark_bytes = SIZE_MAX}, {}, 1);
  World& world = flows.world;
  World::kill(world.node(2));
  world.start(world.node(2), {.settings = {.flight_frames = 128, .queue_target = 50ms}});
  flows.add({.from = 2, .to = 0, .bytes = 32768, .window = 64});
  flows.run(5ms);
  flows.add({.from = 1, .to = 0, .bytes = 32768, .window = 64});
  flows.run(20ms);
  const std::vector<Flows::Flow> before = flows.all();
  const double total = share_over(flows, 20ms);
  EXPECT_GT(total, 0.85);
  const auto got = [&](std::size_t flow) {
    return flows.all()[flow].received - before[flow].received;
  };
  EXPECT_GT(3 * got(0), got(1));
  EXPECT_GT(3 * got(1), got(0));
}

TEST(SimFabric, MessagesJustOverAFrameShareTheirSecond) {
  Flows flows({}, {}, 1);
  flows.add({.from = 0, .to = 1, .messages = 2000, .bytes = 1450, .window = 64});
  ASSERT_TRUE(flows.run(1s));
  EXPECT_LT(flows.world.node(0).counters().frames_sent, 2800U);
}

TEST(SimFabric, OnlyTrafficThatCanBeHeldBackIsCutForDelay) {
  for (const std::size_t bytes : {32U, 1000U}) {
    Flows flows({.leaves = 1, .hosts_per_leaf = 3, .gbit_per_s = 10, .mark_bytes = SIZE_MAX}, {},
                1);
    World& world = flows.world;
    World::kill(world.node(2));
    world.start(world.node(2), {.settings = {.flight_frames = 128, .queue_target = 50ms}});
    flows.add({.from = 1, .to = 0, .bytes = bytes, .window = 1});
    flows.run(1ms);
    flows.add({.from = 2, .to = 0, .bytes = 32768, .window = 64});
    flows.run(10ms);
    EXPECT_EQ(world.node(1).counters().window_cuts != 0, bytes == 1000) << bytes;
  }
}

TEST(SimFabric, AConnectionGivesUpItsExtraStateWhenIdle) {
  Flows flows({.hosts_per_leaf = 2, .spines = 1}, {}, 1);
  flows.add({.from = 0, .to = 2, .messages = 8});
  flows.add({.from = 1, .to = 3, .messages = 8});
  ASSERT_TRUE(flows.run(1s));
  const auto held = [&](std::size_t host) {
    return flows.world.node(host).endpoint->objects_in_use();
  };
  flows.run(1ms);
  EXPECT_GT(flows.counters().paths_up, 0U);
  EXPECT_GT(held(0), 0U);
  flows.run(30s);
  EXPECT_EQ(held(0) + held(1) + held(2) + held(3), 0U);
  flows.add({.from = 0, .to = 2, .messages = 8});
  flows.add({.from = 1, .to = 3, .messages = 8});
  EXPECT_TRUE(flows.run(3ms));
}

TEST(SimFabric, FlowsThatSpreadSurviveLossStallsAndAClose) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    Flows flows({.hosts_per_leaf = 3, .spines = 2}, {}, seed);
    World& world = flows.world;
    world.network.conditions.loss = world.network.conditions.reorder = 0.02;
    for (std::size_t host = 0; host < 6; ++host) {
      flows.add({.from = host, .to = (host + 3) % 6, .messages = 8});
    }
    while (!flows.run(300us)) {
      ASSERT_LT(world.now(), 1s);
      world.node(world.dice.between(0, 5)).stopped_until = world.now() + world.dice.up_to(500us);
    }
    EXPECT_GT(flows.counters().paths_up, 0U);
    flows.run(10ms);
    for (std::size_t host = 0; host < 6; ++host) {
      world.node(host).endpoint->start({.kind = OperationKind::close}, nullptr);
    }
    world.run_for(1s);
    for (std::size_t host = 0; host < 6; ++host) {
      EXPECT_EQ(world.node(host).endpoint->objects_in_use(), 0U);
    }
  }
}

TEST(SimFabric, PeersWithoutTheseFeaturesJoinAnIncast) {
  Flows flows({.hosts_per_leaf = 12}, {}, 1);
  for (std::size_t host = 12; host < 24; ++host) {
    if (Node& node = flows.world.node(host); host % 2 == 0) {
      World::kill(node);
      flows.world.start(node, {.features = wire::kFeatureProbes | wire::kFeaturePaths});
    }
    flows.add({.from = host, .to = 0, .messages = 3});
  }
  EXPECT_TRUE(flows.run(10ms));
  EXPECT_EQ(flows.counters().dropped_malformed, 0U);
}

TEST(SimCrowd, IdlePeersAreSmallAndLeaveTheActiveOneItsCredit) {
  constexpr std::size_t kPeers = 20'000;
  Crowd crowd(kPeers);
  if (!mem::kAddressSanitizer) {
    EXPECT_LE(crowd.bytes_per_idle_peer(), 1024);
  }
  const Counters before = crowd.counters();
  crowd.idle(3s);
  // One probe or one answer for each.
  EXPECT_EQ(crowd.counters().frames_sent - before.frames_sent, kPeers + 1);
  EXPECT_EQ(crowd.counters().connections_ended, 0U);
  const std::uint64_t frames = crowd.counters().frames_received;
  const std::uint64_t messages = crowd.exchange(1024, 1ms);
  // Short of credit, it would need a frame to ask for every few frames of messages.
  EXPECT_GT(messages, 20 * (crowd.counters().frames_received - frames));
}

}  // namespace
}  // namespace tern::sim
