// Acks, loss and flow control.
#include "sim/pair.hpp"

namespace tern::sim {
namespace {

using SimRecovery = Pair;

TEST_F(SimRecovery, ACleanNetworkNeedsNoResendAndFillsTheLink) {
  transfer(a, b, 1);
  const Duration taken = transfer(a, b, 16 * kMebibyte);
  EXPECT_GT(16.0 * kMebibyte * 8 / static_cast<double>(taken.count()), 90);
  EXPECT_EQ(a.counters().retransmits + b.counters().retransmits, 0U);
}

TEST_F(SimRecovery, OnlyTheLostFramesAreResent) {
  transfer(a, b, 1);
  const Duration clean = transfer(a, b, 4 * kMebibyte);
  std::uint64_t frames = 0;
  world.network.tap = [&](const Packet& packet) { return !is_data(packet) || ++frames % 100 != 0; };
  EXPECT_LT(transfer(a, b, 4 * kMebibyte), clean * 12 / 10);
  EXPECT_EQ(a.counters().retransmits, frames / 100);
}

TEST_F(SimRecovery, ATailProbeFindsALoneLossBeforeAnyTimeout) {
  transfer(a, b, 8);
  drop_next(1, is_data);
  EXPECT_LT(transfer(a, b, 8), 100us);
  EXPECT_EQ(a.counters().tail_probes, 1U);
  EXPECT_EQ(a.counters().timeouts, 0U);
}

TEST_F(SimRecovery, TheWaitForAnAckFollowsTheRoundTrip) {
  world.network.conditions.delay = 20ms;
  for (int i = 0; i < 10; ++i) {
    transfer(a, b, 8);
  }
  const Counters before = a.counters();
  transfer(a, b, 8);
  EXPECT_EQ(a.counters().frames_sent, before.frames_sent + 1);
  drop_next(1, is_data);
  EXPECT_LT(transfer(a, b, 8), 150ms);
}

TEST_F(SimRecovery, ProbesBackOffWhileThePeerIsSilent) {
  transfer(a, b, 8);
  b.stopped_until = world.now() + 2s;
  transfer(a, b, 8);
  EXPECT_GT(a.counters().timeouts, 0U);
  EXPECT_LT(a.counters().timeouts + a.counters().tail_probes, 40U);
}

TEST_F(SimRecovery, TheAllowanceForReorderingAdapts) {
  world.network.conditions.reorder = 0.2;
  world.network.conditions.jitter = 10us;
  transfer(a, b, 16 * kMebibyte);
  EXPECT_GT(b.counters().frames_out_of_order, 1000U);
  EXPECT_LT(a.counters().retransmits, a.counters().frames_sent / 100);
}

TEST_F(SimRecovery, AnAckNobodyAskedForIsDelayedButNotLong) {
  transfer(a, b, 8);
  world.run_for(1ms);
  const std::uint64_t acks = b.counters().acks_sent;
  const Send message{connect(a, b)};
  a.endpoint->inject({&message, 1});
  world.run_for(world.network.conditions.delay + 10us);
  EXPECT_EQ(b.counters().acks_sent, acks);
  world.run_for(40us);
  EXPECT_EQ(b.counters().acks_sent, acks + 1);
}

TEST_F(SimRecovery, RepliesCarryTheAcks) {
  transfer(a, b, 8);
  world.run_for(1ms);
  const std::uint64_t acks = a.counters().acks_sent + b.counters().acks_sent;
  for (int i = 0; i < 50; ++i) {
    send(a, b, 8);
    await(b, receive(b, 8));
    send(b, a, 8);
    await(a, receive(a, 8));
  }
  EXPECT_EQ(a.counters().acks_sent + b.counters().acks_sent, acks);
}

TEST_F(SimRecovery, SmallMessagesShareFrames) {
  transfer(a, b, 8);
  world.run_for(1ms);
  const std::uint64_t frames = a.counters().frames_sent;
  std::uint64_t last = 0;
  for (int i = 0; i < 29 * 4; ++i) {
    last = send(a, b, 32);
  }
  await(a, last);
  EXPECT_EQ(a.counters().frames_sent, frames + 4);
}

TEST_F(SimRecovery, ASmallMessageDoesNotWaitForALargeOnesLostData) {
  transfer(a, b, 8);
  world.network.tap = [](const Packet& packet) {
    return !is_data(packet) ||
           body_of(packet)[0] != static_cast<std::byte>(wire::RecordType::fragment);
  };
  send(a, b, 100'000);
  const std::uint64_t large = receive(b, 100'000);
  world.run_for(100us);
  send(a, b, 8);
  EXPECT_EQ(await(b, receive(b, 8), 50us).status, Status::ok);
  world.network.tap = {};
  expect_message(b, large, 100'000);
}

TEST_F(SimRecovery, CountersWrapUnderLoss) {
  transport::Options options = small_options();
  options.first_number = UINT32_MAX - 20;
  restart(a, options);
  restart(b, options);
  world.network.conditions = {.loss = 0.2, .duplicate = 0.1, .reorder = 0.1};
  for (Tag tag = 0; tag < 100; ++tag) {
    send(a, b, tag * 700, tag);
    send(b, a, tag * 700, tag);
  }
  for (Tag tag = 0; tag < 100; ++tag) {
    expect_message(b, receive(b, tag * 700, tag), tag * 700, tag);
    expect_message(a, receive(a, tag * 700, tag), tag * 700, tag);
  }
  world.run_for(1s);
  EXPECT_EQ(b.counters().messages_received, 100U);
  EXPECT_EQ(b.counters().eager_bytes_held, 0U);
}

TEST_F(SimRecovery, TrafficResumesAfterThePortTookNothingForFiveSeconds) {
  transfer(a, b, 8);
  world.network.conditions.accepts = 3;
  const std::uint64_t received = receive(b, 4 * kMebibyte);
  send(a, b, 4 * kMebibyte);
  world.run_for(100us);
  a.link.blocked_until = world.now() + 5s;
  world.run_for(4900ms);
  EXPECT_GT(a.counters().tail_probes + a.counters().timeouts, 0U);
  EXPECT_EQ(await(b, received, 110ms).status, Status::ok);
  expect_message(b, received, 4 * kMebibyte);
}

TEST_F(SimRecovery, TinyMessagesKeepTheirLengthOnALinkThatPads) {
  world.network.conditions.pad_to = 128;
  for (std::size_t size = 0; size <= 20; ++size) {
    transfer(a, b, size);
  }
}

TEST_F(SimRecovery, AFloodStopsAtTheBudgetAndLeavesRoomForOthers) {
  transport::Options options = small_options();
  options.settings.eager_budget = 256U << 10U;
  restart(b, options);
  Node& c = world.add_node();
  for (Tag tag = 0; tag < 1000; ++tag) {
    send(a, b, 1000, 100 + tag);
  }
  world.run_for(30s);
  EXPECT_LE(b.counters().eager_bytes_held, options.settings.eager_budget);
  EXPECT_GT(b.counters().eager_bytes_held, options.settings.eager_budget / 2);
  transfer(c, b, 1000);
  for (Tag tag = 0; tag < 1000; ++tag) {
    expect_message(b, receive(b, 1000, 100 + tag), 1000, 100 + tag);
  }
}

TEST_F(SimRecovery, APathTooNarrowForAnyFullFrameFailsWithoutAStorm) {
  transfer(a, b, 8);
  world.network.rails[0].largest_frame = wire::kSmallestMaxFrame - 1;
  const std::uint64_t received = receive(b, 100'000);
  EXPECT_EQ(await(a, send(a, b, 100'000), 13s).status, Status::path_broken);
  EXPECT_GE(world.now(), 10s);
  EXPECT_EQ(status_of(b, received), Status::peer_closed);
  EXPECT_LT(a.counters().retransmits, 10'000U);
}

TEST_F(SimRecovery, StalledPeersLeaveFramesForTheOthers) {
  transport::Options options = small_options();
  options.settings.send_frames = 64;
  restart(a, options);
  Node& stalled = world.add_node();
  receive(stalled, kMebibyte);
  send(a, stalled, kMebibyte);
  world.run_for(60us);
  stalled.stopped_until = kNever;
  world.run_for(1ms);
  EXPECT_LT(transfer(a, b, 100'000), 1ms);
}

// Under loss, a recall can overtake the grant before it.
TEST_F(SimRecovery, CreditIsRecalledFromIdlePeers) {
  world.network.conditions.loss = 0.1;
  transport::Options options = small_options();
  options.settings.max_peers = 256;
  options.settings.eager_budget = 64U << 10U;
  restart(b, options);
  // Together their smallest grants are several budgets.
  std::vector<std::uint64_t> receives;
  for (int i = 0; i < 200; ++i) {
    send(world.add_node(), b, 8);
    receives.push_back(receive(b, 8));
    world.run_for(5us);
  }
  for (const std::uint64_t received : receives) {
    ASSERT_EQ(await(b, received, 1s).status, Status::ok);
  }
}

}  // namespace
}  // namespace tern::sim
