#include <gmock/gmock.h>

#include <array>
#include <thread>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

using Api = TwoWorkers;

constexpr std::array<std::size_t, 14> kSizes{0,    1,    32,    513,   702,    703,     1420,
                                             1421, 8000, 32768, 32769, 100001, 1048576, 3000001};

TEST_P(Api, MessagesOfEverySizeArrive) {
  open();
  for (const std::size_t size : kSizes) {
    transfer(size);
  }
}

TEST_P(Api, MessagesSurviveABadNetwork) {
  open({}, {.loss = 0.05, .duplicate = 0.05, .reorder = 0.05, .corrupt = 0.02});
  for (const std::size_t size : kSizes) {
    transfer(size);
  }
  EXPECT_GT(a().counters().retransmits, 0U);
  EXPECT_GT(b().counters().dropped_bad_crc, 0U);
  EXPECT_GT(b().counters().dropped_duplicate, 0U);
}

TEST_P(Api, MasksAndSourcesPickTheMessage) {
  open();
  TestWorker other(context(0));
  ASSERT_EQ(a().inject({to_b, 0x1a}), Status::ok);
  ASSERT_EQ(a().inject({to_b, 0x2b}), Status::ok);
  ASSERT_EQ(a().flush(to_b, 1), Status::ok);
  ASSERT_EQ(a().status_of(1), Status::ok);
  ASSERT_EQ(other.inject({other.connect(b().address()), 0x3c}), Status::ok);

  ASSERT_EQ(b().receive({b().connect(other.address()), 0, kAnyTag, {}, 1}), Status::ok);
  ASSERT_EQ(b().receive({kAnyPeer, 0x2f, 0xf0, {}, 2}), Status::ok);
  ASSERT_EQ(b().receive({kAnyPeer, 0, kAnyTag, {}, 3}), Status::ok);
  EXPECT_EQ(b().await(1).tag, 0x3cU);
  EXPECT_EQ(b().await(2).tag, 0x2bU);
  const Completion last = b().await(3);
  EXPECT_EQ(last.tag, 0x1aU);
  EXPECT_EQ(b().address_of(last.peer), a().address());
}

TEST_P(Api, AWorkerReachesItselfAndItsNeighbour) {
  open();
  TestWorker neighbour(context(0));
  for (TestWorker* receiver : {&a(), &neighbour}) {
    const Buffer message = pattern(100'000, 1);
    Buffer arrived(message.size());
    ASSERT_EQ(a().send({a().connect(receiver->address()), 5, message, 1}), Status::ok);
    ASSERT_EQ(receiver->receive({.tag = 5, .buffer = arrived, .user = 2}), Status::ok);
    EXPECT_EQ(receiver->status_of(2), Status::ok);
    EXPECT_EQ(a().status_of(1), Status::ok);
    EXPECT_TRUE(arrived == message);
  }
}

TEST_P(Api, AShortBufferGetsThePrefixAndTheTrueLength) {
  open();
  for (const std::size_t size : {100U, 20'000U, 200'000U}) {
    const Buffer message = pattern(size, 1);
    Buffer arrived(size);
    ASSERT_EQ(a().send({to_b, 1, message, 1}), Status::ok);
    ASSERT_EQ(b().receive({.tag = 1, .buffer = std::span(arrived).first(size / 2)}), Status::ok);
    const Completion done = b().await(0);
    EXPECT_EQ(done.status, Status::truncated);
    EXPECT_EQ(done.length, size);
    EXPECT_EQ(a().status_of(1), Status::ok);
    Buffer expected = pattern(size / 2, 1);
    expected.resize(size);
    EXPECT_TRUE(arrived == expected);
  }
}

TEST_P(Api, InjectsAreCopiedKeepTheirOrderAndPushBack) {
  open({.max_injects = 100, .eager_budget = 64U << 10U});
  std::uint64_t sent = 0;
  const auto inject_next = [&] {
    const Status status = a().inject({to_b, 1, pattern(sent % (kMaxInject + 1), sent)});
    sent += status == Status::ok ? 1 : 0;
    return status;
  };
  while (inject_next() == Status::ok) {
    ASSERT_LT(sent, 1000U);
  }
  for (std::uint64_t received = 0; received < 1000; ++received) {
    while (sent <= received + 10 && inject_next() != Status::peer_unreachable) {
      a().collect();
      b().collect();
    }
    Buffer arrived(received % (kMaxInject + 1));
    ASSERT_EQ(b().receive({.tag = 1, .buffer = arrived}), Status::ok);
    a().collect();
    ASSERT_EQ(b().status_of(0), Status::ok);
    ASSERT_TRUE(arrived == pattern(arrived.size(), received));
  }
  a().close(CloseMode::force);
}

TEST_P(Api, ABurstStopsAtTheLimitAndSaysWhy) {
  open({.max_operations = 5000});
  std::vector<Send> sends(6000, {.to = to_b});
  const Posted posted = a().send(sends);
  EXPECT_EQ(posted.count, 5000U);
  EXPECT_EQ(posted.status, Status::try_again);
  EXPECT_EQ(a().flush(), Status::try_again);
  EXPECT_EQ(b().receive(std::vector<Receive>(5000)).count, 5000U);
  for (int i = 0; i < 5000; ++i) {
    ASSERT_EQ(b().status_of(0), Status::ok);
    ASSERT_EQ(a().status_of(0), Status::ok);
  }
  sends[3].to = {};
  EXPECT_EQ(a().send(sends).count, 3U);
}

TEST_P(Api, EachBadArgumentIsNamedAndHarmless) {
  open();
  const Buffer too_long(kMaxInject + 1);
  const std::span<std::byte> null_buffer(static_cast<std::byte*>(nullptr), 1);
  EXPECT_EQ(a().send({kAnyPeer}), Status::invalid_peer);
  EXPECT_EQ(a().send({b().connect(a().address())}), Status::invalid_peer);
  EXPECT_EQ(a().receive({Peer{UINT64_MAX}}), Status::invalid_peer);
  EXPECT_EQ(a().close(kAnyPeer), Status::invalid_peer);
  EXPECT_EQ(a().flush(Peer{3}), Status::invalid_peer);
  EXPECT_EQ(a().send({to_b, 0, null_buffer}), Status::invalid_buffer);
  EXPECT_EQ(a().receive({.buffer = null_buffer}), Status::invalid_buffer);
  EXPECT_EQ(a().inject({to_b, 0, too_long}), Status::inject_too_long);
  EXPECT_THROW(a().connect({}), Error);
  EXPECT_THROW(std::ignore = a().address_of({}), Error);
  EXPECT_THROW(Worker(context(0), a().address().port), Error);
  transfer(10);
}

TEST_P(Api, ClosingOnePeerDrainsItAndAllowsANewConnection) {
  open();
  const Buffer message = pattern(2'000'000, 1);
  Buffer arrived(message.size());
  ASSERT_EQ(a().send({to_b, 1, message, 1}), Status::ok);
  ASSERT_EQ(a().close(to_b, CloseMode::drain, 2), Status::ok);
  EXPECT_EQ(a().send({to_b}), Status::closed);
  ASSERT_EQ(b().receive({.tag = 1, .buffer = arrived}), Status::ok);
  EXPECT_EQ(a().status_of(2), Status::ok);
  EXPECT_EQ(a().status_of(1), Status::ok);
  EXPECT_EQ(b().status_of(0), Status::ok);
  EXPECT_TRUE(arrived == message);
  EXPECT_EQ(a().send({to_b}), Status::closed);
  EXPECT_EQ(a().connect(b().address()), to_b);
  transfer(10);
}

TEST_P(Api, ClosingAWorkerEndsEachOperationOnce) {
  open({.close_timeout = 50ms});
  transfer(1);
  const Buffer never_received(100'000);
  ASSERT_EQ(a().receive({.tag = 9, .user = 1}), Status::ok);
  ASSERT_EQ(a().send({to_b, 1, never_received, 2}), Status::ok);
  const Completion closed = a().close();
  EXPECT_EQ(closed.status, Status::close_timed_out);
  EXPECT_THAT(a().explain(closed), testing::StartsWith(to_string(b().address())));
  std::array<Completion, 4> left;
  ASSERT_EQ(a().poll(left), 2U);
  EXPECT_EQ(left[0].status, Status::close_timed_out);
  EXPECT_EQ(left[1].status, Status::closed);
  EXPECT_EQ(a().receive({.tag = 9}), Status::closed);
  EXPECT_EQ(a().wait(left), 0U);
}

TEST_P(Api, AnAbsentPeerIsUnreachableNotBusy) {
  open({.peer_timeout = 100ms});
  const Address vacated = Worker(context(1)).address();
  const Peer absent = a().connect(vacated);
  const Status posted = a().send({.to = absent, .user = 1});
  EXPECT_EQ(posted == Status::ok ? a().status_of(1) : posted, Status::peer_unreachable);
  EXPECT_EQ(a().inject({absent}), Status::peer_unreachable);
}

// Inline, this is all the caretakers' work.
TEST_P(Api, TransfersAndKeepalivesGoOnWhileNobodyPolls) {
  open({.peer_timeout = 500ms}, {.loss = 0.02});
  const Buffer message = pattern(2'000'000, 1);
  Buffer arrived(message.size());
  ASSERT_EQ(b().receive({.tag = 2, .buffer = arrived}), Status::ok);
  ASSERT_EQ(a().inject({to_b, 1}), Status::ok);
  ASSERT_EQ(a().send({to_b, 2, message}), Status::ok);
  std::this_thread::sleep_for(1200ms);
  for (auto waited = 0ms; b().counters().messages_received == 0; waited += 10ms) {
    ASSERT_LT(waited, kPatience);
    std::this_thread::sleep_for(10ms);
  }
  EXPECT_EQ(b().status_of(0), Status::ok);
  EXPECT_EQ(a().status_of(0), Status::ok);
  EXPECT_TRUE(arrived == message);
  EXPECT_EQ(a().counters().connections_ended, 0U);
}

INSTANTIATE_TEST_SUITE_P(, Api, every_variant(), name_of);

// With the caretaker all but stopped, only the calls themselves can send.
void expect_packing(const std::string& link, int frames_at_once) {
  Context context({.link = link, .mode = Mode::inlined, .settings = {.caretaker_tick = 1s}});
  TestWorker worker(context);
  const Peer self = worker.connect(worker.address());
  ASSERT_EQ(worker.send({self}), Status::ok);
  ASSERT_EQ(worker.status_of(0), Status::ok);
  std::ignore = worker.poll({});
  const auto frames = [&, before = worker.counters().frames_sent] {
    return worker.counters().frames_sent - before;
  };
  const Buffer message(32);
  const auto inject = [&](int count) {
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(worker.inject({self, 1, message}), Status::ok);
    }
  };
  inject(1);
  EXPECT_EQ(frames(), 1U);
  inject(29 * frames_at_once);
  EXPECT_EQ(frames(), 1U);
  inject(1);
  EXPECT_EQ(frames(), 1U + static_cast<unsigned>(frames_at_once));
  ASSERT_EQ(worker.flush(self), Status::ok);
  EXPECT_EQ(frames(), 2U + static_cast<unsigned>(frames_at_once));
}

TEST(InlinePacking, TheFirstSendLeavesAtOnceAndTheRestShareFrames) {
  const RingPortPair ports;
  expect_packing(ports.link(0), 1);
}

TEST(InlinePacking, FullFramesShareASystemCall) {
  expect_packing("udp:127.0.0.1", 8);
}

}  // namespace
}  // namespace tern::test
