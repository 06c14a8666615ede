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
    while (std::ranges::count(b.completions, received, &Completion::user) == 0 &&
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
