// Sends from registered memory, through a driver that frees mbufs only after 32 more sends.
#include "sim/pair.hpp"

namespace tern::sim {
namespace {

class SimZeroCopy : public Pair {
 protected:
  SimZeroCopy() {
    a.link.map_all_memory();
    a.link.frees_after = 32;
    transfer(a, b, 8);
    world.run_for(1ms);
  }

  std::uint64_t send_and_let_it_leave(std::size_t size = 1400) {
    const std::uint64_t sent = send(a, b, size);
    world.run_for(1us);
    EXPECT_TRUE(a.link.points_into(buffers[sent]));
    return sent;
  }

  Status expect_end(std::uint64_t sent, Duration limit) {
    const Status status = await(a, sent, limit).status;
    EXPECT_FALSE(a.link.points_into(buffers[sent]));
    return status;
  }
};

TEST_F(SimZeroCopy, OneSendAndThenSilenceCompletesWithItsAck) {
  const std::uint64_t sent = send_and_let_it_leave();
  EXPECT_EQ(expect_end(sent, 15us), Status::ok);
  expect_message(b, receive(b, 1400), 1400);
  EXPECT_EQ(a.counters().bytes_attached, 1400U);
}

TEST_F(SimZeroCopy, OnlyHeadersAndResendsAreCopied) {
  const std::uint64_t before = a.counters().bytes_copied;
  transfer(a, b, kMebibyte);
  EXPECT_LT(a.counters().bytes_copied - before, kMebibyte / 40);
  world.network.conditions.loss = 0.1;
  const std::uint64_t sent = send(a, b, kMebibyte);
  const std::uint64_t received = receive(b, kMebibyte);
  EXPECT_EQ(expect_end(sent, 1s), Status::ok);
  expect_message(b, received, kMebibyte);
  EXPECT_GT(a.counters().bytes_attached, kMebibyte * 199 / 100);
}

TEST_F(SimZeroCopy, AForcedCloseWaitsUntilTheDriverHasLetGo) {
  b.stopped_until = world.now() + 1ms;
  const std::uint64_t sent = send_and_let_it_leave();
  const std::uint64_t closed = close(a, connect(a, b), CloseMode::force);
  await(a, closed, 200us);
  EXPECT_FALSE(a.link.points_into(buffers[sent]));
  EXPECT_EQ(expect_end(sent, 0us), Status::closed);
}

TEST_F(SimZeroCopy, AnAckOfACopyDoesNotFreeABufferThatAStuckPortPointsAt) {
  world.network.tap = [](const Packet&) { return false; };
  const std::uint64_t sent = send_and_let_it_leave();
  a.link.frees_after = SIZE_MAX;
  // Only the resend after a timeout gets through, and nothing shows that the first copy left.
  world.network.tap = [](const Packet& packet) {
    return is_data(packet) || packet.from.ip.back() == 2;
  };
  expect_message(b, receive(b, 1400), 1400);
  const std::uint64_t flushed = flush(a, kAnyPeer);
  a.completions.clear();
  world.run_for(10ms);
  EXPECT_TRUE(a.completions.empty());
  // Other buffers are not held up.
  world.network.tap = {};
  transfer(a, b, 1400);
  a.link.free_sent();
  a.link.frees_after = 0;
  EXPECT_EQ(expect_end(sent, 100us), Status::ok);
  EXPECT_EQ(status_of(a, flushed), Status::ok);
}

TEST_F(SimZeroCopy, OneBufferGoesToManyPeers) {
  const test::Buffer message = test::pattern(100'000, 1);
  const std::uint64_t before = a.counters().bytes_attached;
  std::vector<std::pair<Node*, std::uint64_t>> receives;
  for (int i = 0; i < 5; ++i) {
    Node& peer = world.add_node();
    receives.emplace_back(&peer, receive(peer, message.size()));
    const Send each{connect(a, peer), 1, message, 1000};
    a.endpoint->send({&each, 1});
  }
  for (const auto& [peer, received] : receives) {
    expect_message(*peer, received, message.size());
  }
  EXPECT_EQ(status_of(a, flush(a, kAnyPeer)), Status::ok);
  EXPECT_FALSE(a.link.points_into(message));
  EXPECT_GT(a.counters().bytes_attached - before, 5 * 99'000U);
}

}  // namespace
}  // namespace tern::sim
