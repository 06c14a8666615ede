// Short messages beside bulk data, on a link in memory.
#include <algorithm>

#include "sim/pair.hpp"

namespace tern::sim {
namespace {

constexpr std::size_t kBulkBytes = 8 * kMebibyte;
constexpr Tag kBulkTag = 2;

class SimShallows : public Pair {
 protected:
  SimShallows() {
    world.network.conditions = {.delay = 500ns, .gbit_per_s = 25};
    for (Node* node : {&a, &b}) {
      restart(*node, {.settings = {.queue_target = 200us}});
    }
  }

  /// Runs `meanwhile` again and again until a large message has arrived. Returns how long it took.
  Duration move_bulk(const std::function<void()>& meanwhile) {
    const Time start = world.now();
    const std::uint64_t received = receive(b, kBulkBytes, kBulkTag);
    send(a, b, kBulkBytes, kBulkTag);
    while (!std::ranges::contains(b.completions, received, &Completion::user) &&
           world.now() - start < 50ms) {
      meanwhile();
    }
    const Duration taken = world.now() - start;
    expect_message(b, received, kBulkBytes, kBulkTag);
    return taken;
  }

  Duration move_bulk_alone() {
    return move_bulk([&] { world.run_for(10us); });
  }
};

TEST_F(SimShallows, AShortMessageWaitsForFewFramesAndTheLinkStaysFull) {
  const Duration alone = move_bulk_alone();
  std::vector<Duration> waits;
  const Duration beside = move_bulk([&] { waits.push_back(transfer(a, b, 32)); });
  std::ranges::sort(waits);
  // A whole window takes 120 us.
  EXPECT_LT(waits[waits.size() * 9 / 10], 20us);
  EXPECT_LT(beside, alone * 11 / 10);
}

TEST_F(SimShallows, AFloodOfShortMessagesDoesNotStarveBulkData) {
  const Duration alone = move_bulk_alone();
  // They take half the link.
  EXPECT_LT(move_bulk([&] {
              for (int i = 0; i < 30; ++i) {
                receive(b, 500);
                send(a, b, 500);
              }
              world.run_for(10us);
            }),
            alone * 5 / 2);
}

TEST_F(SimShallows, EagerMessagesThatKeepTheWindowBusyDoNotStopBulkData) {
  transfer(a, b, 32);
  const std::size_t before = a.completions.size();
  std::size_t sent = 0;
  EXPECT_LT(move_bulk([&] {
              for (; sent < 8 + a.completions.size() - before; ++sent) {
                receive(b, 8192);
                send(a, b, 8192);
              }
              world.run_for(5us);
            }),
            10ms);
}

TEST_F(SimShallows, AStreamThatFillsTheWindowSharesItWithBulkData) {
  constexpr std::size_t kStreamBytes = 3 * kMebibyte;
  // Each ack then frees less than a burst.
  restart(a, {.settings = {.flight_frames = 8}});
  const Source stream(buffers.emplace_back(kStreamBytes));
  transfer(a, b, 32);
  a.endpoint->start({.kind = OperationKind::stream_send,
                     .peer = connect(a, b),
                     .user = kStreamBytes,
                     .source = &stream},
                    nullptr);
  transfer(a, b, kMebibyte);
  EXPECT_EQ(std::ranges::count(a.completions, kStreamBytes, &Completion::user), 0);
  EXPECT_EQ(status_of(a, kStreamBytes), Status::ok);
}

TEST_F(SimShallows, ALongerLinkKeepsItsWholeWindow) {
  world.network.conditions.delay = 50us;
  move_bulk_alone();
  const Duration alone = move_bulk_alone();
  const auto with_short_messages = [&] { return move_bulk([&] { transfer(a, b, 32); }); };
  with_short_messages();
  EXPECT_LT(with_short_messages(), alone * 13 / 10);
}

}  // namespace
}  // namespace tern::sim
