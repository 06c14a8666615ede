// Every hand-off between threads. These also run under ThreadSanitizer.
#include <array>
#include <atomic>
#include <thread>

#include "api/two_workers.hpp"
#include "lcore/baton.hpp"

namespace tern::test {
namespace {

TEST(Threads, TheBatonExcludesRunnerAndSeizers) {
  lcore::Baton baton;
  std::uint64_t guarded = 0;
  std::atomic<int> seizers_left = 2;
  const auto seize = [&] {
    for (int i = 0; i < 5000; ++i) {
      {
        const std::lock_guard lock(baton);
        ++guarded;
      }
      std::this_thread::yield();
    }
    --seizers_left;
  };
  std::uint64_t runs = 0;
  {
    const std::array seizers{std::jthread(seize), std::jthread(seize)};
    for (; seizers_left != 0; ++runs) {
      const lcore::Baton::Run run(baton);
      ++guarded;
    }
  }
  EXPECT_EQ(guarded, runs + 10'000);
}

// Each worker passes numbered messages to the next, and now and then leaves its engine alone.
void pass_along(TestWorker& worker, const Address& next) {
  const Peer peer = worker.connect(next);
  for (std::uint64_t round = 0; round < 200; ++round) {
    const std::size_t size = std::array{8U, 300U, 5000U, 70'000U}.at(round % 4);
    const Buffer message = pattern(size, round);
    Buffer arrived(size);
    ASSERT_EQ(worker.receive({.tag = 1, .buffer = arrived, .user = 1}), Status::ok);
    const Send send{peer, 1, message, 2};
    ASSERT_EQ(size == 8 ? worker.inject(send) : worker.send(send), Status::ok);
    ASSERT_EQ(size == 8 ? worker.flush(kAnyPeer, 2) : Status::ok, Status::ok);
    if (round % 7 == 0) {
      std::this_thread::sleep_for(1ms);
      EXPECT_EQ(worker.counters().messages_sent, round + 1);
    }
    ASSERT_EQ(worker.status_of(1), Status::ok);
    ASSERT_EQ(worker.status_of(2), Status::ok);
    ASSERT_TRUE(arrived == message);
  }
}

class Threads4 : public testing::TestWithParam<Variant> {};

TEST_P(Threads4, WorkersOfOneContextRunSideBySide) {
  const WireEnds ends(GetParam().wire);
  Context context({.link = ends.link(0),
                   .mode = GetParam().mode,
                   .faults = {.loss = 0.01},
                   .settings = {.caretaker_tick = 200us}});
  std::array workers{TestWorker(context), TestWorker(context), TestWorker(context),
                     TestWorker(context)};
  std::array<std::jthread, 4> threads;
  for (std::size_t i = 0; i < workers.size(); ++i) {
    threads.at(i) = std::jthread(pass_along, std::ref(workers.at(i)),
                                 workers.at((i + 1) % workers.size()).address());
  }
  // Meanwhile, workers come and go.
  for (int i = 0; i < 20; ++i) {
    const Worker passing(context);
    std::this_thread::sleep_for(1ms);
  }
}

INSTANTIATE_TEST_SUITE_P(, Threads4, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
