// Active messages and calls.
#include <rte_memory.h>

#include <algorithm>
#include <array>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

class Handlers : public TwoWorkers {
 protected:
  void SetUp() override { open(); }

  Completion send(HandlerId id, const Buffer& data) {
    return serve([&](const Options& o) { return a().send_active(to_b, id, header, data, o); });
  }

  const Buffer header = pattern(kMaxHeader, 99);
};

TEST_P(Handlers, AHandlerGetsThePeerItsContextTheHeaderAndTheData) {
  int context = 0;
  const Peer to_a = b().connect(a().address());
  ASSERT_EQ(b().set_peer_context(to_a, &context), Status::ok);
  // With the header, it fits the smallest frame.
  const Buffer data = pattern(650, 1);
  auto handler = [&](Arrival& arrival) {
    EXPECT_EQ(std::tuple(arrival.kind, arrival.id, arrival.peer, arrival.immediate_data),
              std::tuple(Arrival::Kind::message, 7U, to_a, 5U));
    EXPECT_TRUE(std::ranges::equal(arrival.header, header) &&
                std::ranges::equal(arrival.data, data));
    // In place means in DPDK's memory. The kernel's datagrams are never there.
    EXPECT_EQ(rte_mem_virt2memseg_list(arrival.data.data()) != nullptr,
              !link(1).starts_with("udp:"));
    ++*static_cast<int*>(arrival.peer_context);
  };
  b().set_handler(7, handler);
  for (const bool unordered : {false, true}) {
    accept(a().send_active(to_b, 7, header, data, {.immediate_data = 5, .unordered = unordered}));
    EXPECT_EQ(a().status_of(0), Status::ok);
  }
  serve_until([&] { return context == 2; });
}

TEST_P(Handlers, AnUnknownIdIsAnErrorAtTheSender) {
  for (const std::size_t size : {0U, 20'000U, 200'000U}) {
    const Completion refused = send(3, Buffer(size));
    EXPECT_EQ(refused.status, Status::unknown_handler);
    EXPECT_EQ(refused.delivery, Delivery::not_sent);
  }
  EXPECT_TRUE(a().send_active(to_b, 3, {}, {}, {.level = Level::reusable}).immediate);
  EXPECT_EQ(serve([&](const Options& o) { return a().flush(to_b, o); }).status,
            Status::unknown_handler);
  transfer(10);
}

TEST_P(Handlers, KeptDataLastsUntilItIsReleased) {
  std::vector<std::pair<Loan, std::span<const std::byte>>> kept;
  std::size_t seen = 0;
  auto handler = [&](Arrival& arrival) {
    EXPECT_TRUE(std::ranges::equal(arrival.data, pattern(900, seen++)));
    if (const Loan loan = b().keep(arrival); loan != kNoLoan) {
      kept.emplace_back(loan, arrival.data);
    }
  };
  b().set_handler(1, handler);
  // Far more than can wait for the handler outside the eager budget.
  for (std::size_t i = 0; i < 6000; ++i) {
    const Buffer data = pattern(900, i);
    accept(a().send_active(to_b, 1, {}, messages.emplace_back(data)));
  }
  ASSERT_EQ(finish(a(), [&](const Options& o) { return a().flush(to_b, o); }).status, Status::ok);
  serve_until([&] { return seen == 6000; });
  ASSERT_EQ(kept.size(), kMaxLoans);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    EXPECT_TRUE(std::ranges::equal(kept[i].second, pattern(900, i)));
    EXPECT_EQ(b().release(kept[i].first), Status::ok);
  }
  EXPECT_EQ(b().release(kept[0].first), Status::invalid_loan);
  EXPECT_EQ(b().counters().eager_bytes_held, 0U);
}

TEST_P(Handlers, ForLargeDataTheHandlerNamesABufferOrDeclines) {
  Buffer buffer;
  auto take = [&](Arrival& arrival) {
    EXPECT_TRUE(arrival.data.empty() && std::ranges::equal(arrival.header, header));
    buffer.assign(arrival.length, {});
    accept(b().receive_claimed(arrival.claim, buffer, {.never_immediate = true}));
  };
  auto ignore = [](Arrival&) {};
  b().set_handler(1, take);
  b().set_handler(2, ignore);
  for (const std::size_t size : {9000U, 30'000U, 2'000'000U}) {
    const Buffer data = pattern(size, size);
    EXPECT_EQ(send(1, data).status, Status::ok);
    EXPECT_EQ(b().status_of(0), Status::ok);
    EXPECT_TRUE(buffer == data);
    EXPECT_EQ(send(2, data).status, Status::declined);
  }
  EXPECT_EQ(b().counters().eager_bytes_held, 0U);
}

TEST_P(Handlers, ACallCompletesWithItsReplyOrTheStartOfIt) {
  Buffer answer;
  auto handler = [&](Arrival& call) {
    accept(b().reply(call.caller, answer, {.level = Level::reusable}));
    EXPECT_EQ(b().reply(call.caller, {}).status, Status::invalid_caller);
  };
  b().set_handler(1, handler);
  for (const std::size_t size : {0U, 32U, 1400U, 20'000U, 2'000'000U}) {
    for (const std::size_t room : {size, size / 2}) {
      answer = pattern(size, size);
      Buffer reply(room);
      const Completion done =
          serve([&](const Options& o) { return a().call(to_b, 1, {}, {}, reply, o); });
      EXPECT_EQ(done.status, room == size ? Status::ok : Status::truncated);
      EXPECT_EQ(done.length, size);
      EXPECT_TRUE(reply == pattern(room, size));
      EXPECT_EQ(size > kMaxInject ? b().status_of(0) : Status::ok, Status::ok);
    }
  }
}

TEST_P(Handlers, AReplyCanBeDeferredAndALateOneIsDropped) {
  std::vector<Caller> callers;
  auto defer = [&](Arrival& call) { callers.push_back(call.caller); };
  b().set_handler(1, defer);
  transfer(1);
  auto freed = std::make_unique<Buffer>(100'000);
  accept(a().call(to_b, 1, {}, {}, *freed, {.timeout = 50ms}));
  EXPECT_EQ(a().status_of(0), Status::timed_out);
  freed = nullptr;

  Buffer reply(100'000);
  accept(a().call(to_b, 1, {}, {}, reply));
  serve_until([&] { return callers.size() == 2; });
  for (std::size_t i = 0; i < 2; ++i) {
    accept(b().reply(callers[i], messages.emplace_back(pattern(reply.size(), i))));
    EXPECT_EQ(b().status_of(0), Status::ok);
  }
  EXPECT_EQ(a().status_of(0), Status::ok);
  EXPECT_TRUE(reply == messages[1]);
  EXPECT_GT(a().counters().dropped_late, 0U);
}

TEST_P(Handlers, TwoLongRepliesSpoilOnlyTheirCall) {
  auto twice = [&](Arrival& call) {
    Caller copy = call.caller;
    accept(b().reply(copy, messages.front()));
    accept(b().reply(call.caller, messages.front()));
  };
  b().set_handler(1, twice);
  Buffer reply = messages.emplace_back(3'000'000);
  const Status status =
      serve([&](const Options& o) { return a().call(to_b, 1, {}, {}, reply, o); }).status;
  EXPECT_TRUE(status == Status::invalid_caller || status == Status::ok) << status;
  transfer(10);
}

TEST_P(Handlers, AConfirmedMessageGetsItsHandlerEvenAtTheClose) {
  int handled = 0;
  auto count = [&](Arrival&) { ++handled; };
  b().set_handler(1, count);
  for (int i = 0; i < 6000; ++i) {
    accept(a().send_active(to_b, 1, {}, {}));
  }
  ASSERT_EQ(finish(a(), [&](const Options& o) { return a().flush(to_b, o); }).status, Status::ok);
  b().close();
  EXPECT_EQ(handled, 6000);
}

INSTANTIATE_TEST_SUITE_P(, Handlers, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
