// Opening, closing and losing connections.
#include <set>

#include "sim/pair.hpp"

namespace tern::sim {
namespace {

using SimConnection = Pair;

transport::Options speaking(std::uint8_t lowest, std::uint8_t highest) {
  transport::Options options = small_options();
  options.lowest_version = lowest;
  options.highest_version = highest;
  return options;
}

TEST_F(SimConnection, BothEndsConnectAtOnceWithEveryFrameRepeated) {
  world.network.conditions = {.duplicate = 1, .reorder = 0.5};
  send(a, b, 8);
  send(b, a, 8);
  expect_message(a, receive(a, 8), 8);
  expect_message(b, receive(b, 8), 8);
  world.run_for(1s);
  for (const Node* node : {&a, &b}) {
    EXPECT_EQ(node->counters().connections_opened, 1U);
    EXPECT_EQ(node->counters().connections_ended, 0U);
    EXPECT_EQ(node->counters().eager_bytes_held, 0U);
  }
}

TEST_F(SimConnection, AReplayedConnectionDisturbsNothing) {
  std::vector<Packet> recording;
  world.network.tap = [&](const Packet& packet) { return recording.push_back(packet), true; };
  transfer(a, b, 8);
  await(a, close(a, connect(a, b)));
  world.network.tap = {};
  for (const std::uint64_t connections : {1U, 2U}) {
    for (const Packet& packet : recording) {
      world.network.deliver(packet, world.now());
    }
    world.run_for(1ms);
    EXPECT_EQ(b.counters().connections_opened, connections);
    EXPECT_EQ(b.counters().connections_ended, 1U);
    EXPECT_EQ(b.counters().eager_bytes_held, 0U);
    transfer(a, b, 8);
  }
}

TEST_F(SimConnection, LateFramesOfAConnectionThatWasNeverWelcomedStayOutOfTheNext) {
  std::vector<Packet> held;
  world.network.tap = [&](const Packet& packet) {
    const wire::FrameType type = header_of(packet).type;
    if (type == wire::FrameType::close) {
      held.push_back(packet);
    }
    return type == wire::FrameType::hello || type == wire::FrameType::challenge;
  };
  connect(a, b);
  world.run_for(100us);
  ASSERT_EQ(b.counters().connections_opened, 1U);
  await(b, close(b, connect(b, a), CloseMode::force));
  world.run_for(1us);
  ASSERT_FALSE(held.empty());
  world.network.tap = {};
  transfer(a, b, 8);
  for (const Packet& packet : held) {
    world.network.deliver(packet, world.now());
  }
  world.run_for(1ms);
  EXPECT_EQ(a.counters().connections_ended, 0U);
  transfer(b, a, 8);
}

TEST_F(SimConnection, PeersAgreeOnTheirHighestCommonVersion) {
  restart(a, speaking(1, 3));
  restart(b, speaking(2, 5));
  transfer(a, b, 8);
  world.network.tap = [](const Packet& packet) {
    EXPECT_EQ(header_of(packet).version, 3);
    return true;
  };
  transfer(b, a, 8);
}

TEST_F(SimConnection, PeersWithNoCommonVersionAreRefusedAndNamed) {
  restart(b, speaking(2, 3));
  const Completion failed = await(a, send(a, b, 8), 1ms);
  EXPECT_EQ(a.endpoint->explain(failed.status, failed.peer),
            "10.0.0.2:8376: no wire version in common (it speaks versions 2 to 3, this worker "
            "version 1)");
}

TEST_F(SimConnection, TheSmallerFrameSizeIsUsed) {
  Node& jumbo = world.add_node(small_options(), 8972);
  world.network.tap = [](const Packet& packet) { return packet.bytes.size() <= 1472; };
  transfer(jumbo, b, 100'000);
  EXPECT_EQ(jumbo.counters().retransmits, 0U);
}

TEST_F(SimConnection, AMessageSurvivesItsSendersExitThoughTheLastFramesAreLost) {
  for (const std::size_t size : {8U, 20'000U, 200'000U}) {
    restart(a);
    transfer(a, b, 8);
    // The first copy of each frame is lost, and so is every other ack.
    std::set<std::uint32_t> seen;
    int acks = 0;
    world.network.tap = [&](const Packet& packet) {
      const wire::Header header = header_of(packet);
      return header.type == wire::FrameType::data ? !seen.insert(header.sequence).second
                                                  : ++acks % 3 == 0;
    };
    const std::uint64_t sent = send(a, b, size);
    const std::uint64_t closed = close(a);
    world.run_for(2s);
    const std::uint64_t received = receive(b, size);
    EXPECT_EQ(status_of(a, closed), Status::ok);
    EXPECT_EQ(status_of(a, sent), Status::ok);
    World::kill(a);
    expect_message(b, received, size);
    world.network.tap = {};
  }
}

TEST_F(SimConnection, AReceiverThatClosesAtOnceStillConfirms) {
  transfer(a, b, 8);
  drop_next(4, [&](const Packet& packet) { return packet.from == b.address(); });
  const std::uint64_t sent = send(a, b, 8);
  await(b, receive(b, 8));
  await(b, close(b));
  World::kill(b);
  EXPECT_EQ(status_of(a, sent), Status::ok);
}

TEST_F(SimConnection, ADrainIsBoundedAndReportsWhatItCouldNotConfirm) {
  const std::uint64_t never_received = send(a, b, 100'000);
  const Completion closed = await(a, close(a, connect(a, b)), 10s + 1ms);
  EXPECT_EQ(closed.status, Status::close_timed_out);
  EXPECT_EQ(status_of(a, never_received), Status::close_timed_out);
  world.run_for(1ms);
  EXPECT_EQ(status_of(b, receive(b, 100'000)), Status::peer_closed);
}

TEST_F(SimConnection, AForcedCloseEndsEverythingAtOnce) {
  const std::uint64_t received = receive(b, 1U << 24U);
  const std::uint64_t sent = send(a, b, 1U << 24U);
  world.run_for(200us);
  EXPECT_EQ(await(a, close(a, connect(a, b), CloseMode::force), 1us).status, Status::closed);
  EXPECT_EQ(status_of(a, sent), Status::closed);
  EXPECT_EQ(status_of(b, received), Status::peer_closed);
  transfer(a, b, 8);
}

TEST_F(SimConnection, APeerThatNeverExistedIsUnreachableAtTheTimeout) {
  World::kill(b);
  const Completion failed = await(a, send(a, b, 8));
  EXPECT_EQ(world.now(), 10s);
  EXPECT_EQ(a.endpoint->explain(failed.status, failed.peer),
            "10.0.0.2:8376: the peer is unreachable (never heard, in 10.0 s)");
}

TEST_F(SimConnection, ADeadPeerEndsEachOperationThatNamesIt) {
  transfer(a, b, 8);
  World::kill(b);
  const Peer peer = connect(a, b);
  const Send lost{peer};
  a.endpoint->inject({&lost, 1});
  for (const std::uint64_t user : {send(a, b, 8), send(a, b, 100'000), receive(a, 8, 1, peer),
                                   flush(a, peer), flush(a, kAnyPeer)}) {
    EXPECT_EQ(await(a, user, 10s + 1ms).status, Status::peer_unreachable);
  }
  EXPECT_EQ(a.endpoint->explain(Status::peer_unreachable, peer),
            "10.0.0.2:8376: the peer is unreachable (last heard 10.0 s ago)");
  EXPECT_EQ(await(a, receive(a, 8, 1, peer), 1us).status, Status::peer_unreachable);
}

TEST_F(SimConnection, AFlushReportsAnInjectThatWasLostBeforeIt) {
  transfer(a, b, 8);
  restart(b);
  const Send lost{connect(a, b)};
  a.endpoint->inject({&lost, 1});
  world.run_for(1s);
  EXPECT_EQ(status_of(a, flush(a, lost.to)), Status::peer_reset);
  transfer(a, b, 8);
  EXPECT_EQ(status_of(a, flush(a, lost.to)), Status::ok);
}

TEST_F(SimConnection, AFlushDoesNotWaitForLaterSends) {
  send(a, b, 8);
  const std::uint64_t flushed = flush(a, connect(a, b));
  send(a, b, 100'000);
  EXPECT_EQ(await(a, flushed, 1ms).status, Status::ok);
}

TEST_F(SimConnection, IdlePeersStayConnected) {
  world.network.conditions.loss = 0.3;
  transfer(a, b, 8);
  world.run_for(1h);
  EXPECT_EQ(a.counters().connections_ended + b.counters().connections_ended, 0U);
}

TEST_F(SimConnection, AStoppedProcessDoesNotCondemnItsPeers) {
  transfer(a, b, 8);
  a.stopped_until = b.stopped_until = world.now() + 60s;
  world.run_for(61s);
  EXPECT_EQ(a.counters().connections_ended + b.counters().connections_ended, 0U);
}

TEST_F(SimConnection, OnePeerTooManyIsRefusedUntilASlotIsFree) {
  transport::Options options = small_options();
  options.settings.max_peers = 1;
  restart(b, options);
  Node& c = world.add_node();
  send(a, b, 8);
  const Peer first = await(b, receive(b, 8)).peer;
  EXPECT_EQ(await(c, send(c, b, 8), 1ms).status, Status::peer_refused);
  EXPECT_EQ(b.endpoint->connect(c.address()).status, Status::too_many_peers);
  await(a, close(a, connect(a, b)));
  transfer(c, b, 8);
  EXPECT_EQ(b.endpoint->peer_table().status(first), Status::invalid_peer);
}

}  // namespace
}  // namespace tern::sim
