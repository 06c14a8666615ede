// Requests, completion, cancellation and waiting.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <thread>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

using Requests = TwoWorkers;

bool is_readable(int descriptor, std::chrono::milliseconds timeout) {
  pollfd request{descriptor, POLLIN, 0};
  // The tap driver raises a signal for arriving packets.
  return TEMP_FAILURE_RETRY(poll(&request, 1, static_cast<int>(timeout.count()))) == 1;
}

TEST_P(Requests, ACompletionGoesToTheQueueACallbackOrARequest) {
  open();
  std::vector<std::uint64_t> called;
  auto note = [&](const Completion& done) { called.push_back(done.user); };
  Request mine;
  Request* pooled = a().new_request();
  accept(a().send(to_b, 1, {}, {.user = 1}));
  accept(a().send(to_b, 1, {}, {.user = 2, .callback = note}));
  accept(a().send(to_b, 1, {}, {.user = 3, .request = &mine}));
  accept(a().send(to_b, 1, {}, {.user = 4, .request = pooled, .callback = note}));
  EXPECT_EQ(a().wait(*pooled, kPatience), Status::ok);
  EXPECT_TRUE(a().test(mine));
  EXPECT_EQ(mine.result().user, 3U);
  EXPECT_EQ(called, (std::vector<std::uint64_t>{2, 4}));
  EXPECT_EQ(a().status_of(1), Status::ok);
  EXPECT_EQ(a().release(*pooled), Status::ok);
  std::array<Completion, 4> others;
  EXPECT_EQ(a().poll(others), 0U);
}

TEST_P(Requests, ImmediateCompletionIsReportedAsSuchUnlessForbidden) {
  open();
  int callbacks = 0;
  auto count = [&](const Completion&) { ++callbacks; };
  std::uint64_t value = 42;
  Request request;
  const Options reusable{.request = &request, .callback = count, .level = Level::reusable};
  EXPECT_TRUE(a().send(to_b, 1, std::span(&value, 1), reusable).immediate);
  EXPECT_EQ(a().wait(request), Status::ok);
  value = 43;
  Options forbidden = reusable;
  forbidden.never_immediate = true;
  EXPECT_FALSE(a().send(to_b, 1, std::span(&value, 1), forbidden).immediate);
  EXPECT_EQ(a().wait(request, kPatience), Status::ok);
  EXPECT_EQ(callbacks, 1);

  std::uint64_t arrived = 0;
  const Started first = b().receive({.tag = 1}, std::span(&arrived, 1), {.request = &request});
  EXPECT_EQ(first.immediate.has_value(), GetParam().mode == Mode::inlined);
  EXPECT_EQ(b().wait(request, kPatience), Status::ok);
  EXPECT_EQ(arrived, 42U);
  EXPECT_FALSE(
      b().receive({.tag = 1}, std::span(&arrived, 1), {.never_immediate = true}).immediate);
  EXPECT_EQ(b().status_of(0), Status::ok);
}

TEST_P(Requests, ARequestCanGoBeforeItsOperation) {
  open({.max_operations = 4});
  for (int round = 0; round < 10; ++round) {
    Request* pooled = b().new_request();
    ASSERT_NE(pooled, nullptr);
    auto owned = std::make_unique<Request>();
    accept(b().receive({.tag = 1}, {}, {.request = pooled}));
    accept(b().receive({.tag = 1}, {}, {.request = owned.get()}));
    EXPECT_EQ(b().release(*pooled), Status::ok);
    owned = nullptr;
    TestRequest last(b());
    accept(b().receive({.tag = 1}, {}, last));
    EXPECT_EQ(a().inject(std::vector<Send>(3, {to_b, 1})).count, 3U);
    EXPECT_EQ(last.status(), Status::ok);
  }
}

TEST_P(Requests, AChainOfAMillionCallbacksUsesConstantStack) {
  open();
  struct Chain {
    void operator()(const Completion& /*done*/) {
      const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
      lowest = std::min(lowest, here);
      highest = std::max(highest, here);
      if (--left > 0) {
        step();
      }
    }
    // The flush has nothing to wait for, so only the flag keeps it from completing at once.
    void step() { accept(worker.flush(kAnyPeer, {.callback = *this, .never_immediate = true})); }

    Worker& worker;
    int left = 1'000'000;
    std::uintptr_t lowest = UINTPTR_MAX;
    std::uintptr_t highest = 0;
  } chain{b()};
  chain.step();
  while (chain.left > 0 && !HasFailure()) {
    b().wait({}, kPatience);
  }
  EXPECT_EQ(chain.highest, chain.lowest);
}

TEST_P(Requests, CallbacksNeverNest) {
  open();
  int depth = 0;
  int runs = 0;
  Request later;
  accept(b().receive({.tag = 2}, {}, {.request = &later}));
  auto nest = [&](const Completion&) {
    EXPECT_EQ(++depth, 1);
    b().poll();
    b().wait();
    EXPECT_EQ(b().wait(later), Status::in_callback);
    EXPECT_EQ(b().close().status, Status::in_callback);
    --depth;
    ++runs;
  };
  for (int i = 0; i < 300; ++i) {
    accept(b().probe({}, {.callback = nest, .never_immediate = true}));
  }
  while (runs < 300 && !HasFailure()) {
    b().wait({}, kPatience);
  }
}

TEST_P(Requests, ACallbackMayPollDuringTheClose) {
  open();
  std::array<Completion, 4> out;
  auto poll_inside = [&](const Completion&) { EXPECT_EQ(b().wait(out), 0U); };
  accept(b().receive({.tag = 1}, {}, {.callback = poll_inside}));
  accept(b().receive({.tag = 1}, {}));
  EXPECT_EQ(b().close().kind, OperationKind::close);
  EXPECT_EQ(b().poll(out), 1U);
}

TEST_P(Requests, CancelAndDeadlinesSayHowFarItGot) {
  open();
  const Peer absent = a().connect(Address{b().address().ip, 9});
  for (const bool by_deadline : {false, true}) {
    const Status expected = by_deadline ? Status::timed_out : Status::cancelled;
    // Each buffer is freed as soon as its operation has ended.
    const auto end_early = [&](TestWorker& worker, const auto& start, const auto& reach_stage) {
      auto buffer = std::make_unique<Buffer>(3'000'000);
      TestRequest request(worker);
      accept(start(*buffer, Options{.request = &request, .timeout = by_deadline ? 200ms : 1h}));
      reach_stage();
      EXPECT_EQ(by_deadline ? Status::ok : worker.cancel(request), Status::ok);
      EXPECT_EQ(request.status(), expected);
      EXPECT_EQ(worker.cancel(request), Status::ok);
      return request.result().delivery;
    };
    const auto send_to = [&](Peer peer) {
      return [&, peer](Buffer& buffer, const Options& options) {
        return a().send(peer, 5, buffer, options);
      };
    };
    transfer(1);
    EXPECT_EQ(end_early(a(), send_to(absent), [] {}), Delivery::not_sent);
    EXPECT_EQ(end_early(
                  b(),
                  [&](Buffer& buffer, const Options& options) {
                    return b().receive({.tag = 5}, buffer, options);
                  },
                  [] {}),
              Delivery::not_sent);
    EXPECT_EQ(end_early(a(), send_to(to_b), [&] { transfer(1); }), Delivery::unknown);
    Buffer late(3'000'000);
    EXPECT_EQ(
        finish(b(), [&](const Options& o) { return b().receive({.tag = 5}, late, o); }).status,
        Status::abandoned);
  }
  transfer(100'000);
}

TEST_P(Requests, AFlushCanTimeOut) {
  open();
  const Buffer unreceived(100'000);
  TestRequest send(a());
  accept(a().send(to_b, 1, unreceived, send));
  for (int i = 0; i < 40; ++i) {
    accept(a().flush(i == 0 ? to_b : kAnyPeer, {.user = 1, .timeout = 1ms}));
    EXPECT_EQ(a().status_of(1), Status::timed_out);
  }
  EXPECT_EQ(a().cancel(send), Status::ok);
  EXPECT_EQ(finish(a(), [&](const Options& o) { return a().flush(kAnyPeer, o); }).status,
            Status::ok);
}

TEST_P(Requests, TheDescriptorMissesNoWakeUp) {
  open();
  const int descriptor = b().descriptor();
  constexpr int kMessages = 2000;
  const std::jthread sender([&] {
    for (int i = 0; i < kMessages; ++i) {
      const Options matched{.level = Level::matched};
      accept(a().send(to_b, 1, {}, matched));
      ASSERT_EQ(a().status_of(0), Status::ok);
    }
  });
  int slept = 0;
  for (int i = 0; i < kMessages; ++i) {
    ASSERT_EQ(b().receive({.tag = 1}), Status::ok);
    for (Completion done; b().poll({&done, 1}) == 0;) {
      if (b().arm() == Status::ok) {
        ASSERT_TRUE(is_readable(descriptor, kPatience));
        ++slept;
      }
    }
  }
  EXPECT_GT(slept, 0);
  ASSERT_EQ(b().arm(), Status::ok);
  EXPECT_FALSE(is_readable(descriptor, 20ms));
}

TEST_P(Requests, AnotherThreadCanWakeAWorker) {
  open();
  const int descriptor = a().descriptor();
  ASSERT_EQ(a().arm(), Status::ok);
  std::jthread([&] { a().wake(); }).join();
  EXPECT_TRUE(is_readable(descriptor, 0ms));
  EXPECT_EQ(a().arm(), Status::try_again);
  const std::jthread waker([&] { a().wake(); });
  EXPECT_EQ(a().wait(), 0U);
}

TEST_P(Requests, EachMisuseIsNamedAndHarmless) {
  open();
  Request busy;
  Request unused;
  Request* released = a().new_request();
  Caller nobody{to_b};
  const Buffer long_header(kMaxHeader + 1);
  const Packer incomplete{};
  Buffer buffer(10);
  accept(a().receive({.tag = 9}, {}, {.request = &busy}));
  EXPECT_EQ(a().release(*released), Status::ok);
  for (const auto& [status, expected] : std::vector<std::pair<Status, Status>>{
           {a().send(to_b, 1, {}, {.request = &busy}).status, Status::invalid_request},
           {a().send(to_b, 1, {}, {.request = released}).status, Status::invalid_request},
           {a().release(*released), Status::invalid_request},
           {a().cancel(unused), Status::invalid_request},
           {a().wait(unused), Status::invalid_request},
           {b().cancel(busy), Status::invalid_request},
           {b().wait(busy), Status::invalid_request},
           {a().receive({}, {}, {.unordered = true}).status, Status::invalid_option},
           {a().put({to_b}, {}, {.level = Level::matched}).status, Status::invalid_option},
           {a().get({to_b}, {}, {.immediate_data = 1}).status, Status::invalid_option},
           {a().send(to_b, 1, Layout::contiguous(nullptr, 1)).status, Status::invalid_buffer},
           {a().send(to_b, 1, Layout::strided(&buffer, 1ULL << 40U, 1ULL << 40U, 0)).status,
            Status::invalid_buffer},
           {a().send(to_b, 1, Layout::packed(incomplete, nullptr)).status, Status::invalid_buffer},
           {a().send(to_b, 1, Source(buffer).in(MemoryKind{1})).status, Status::invalid_buffer},
           {a().send_active(to_b, kMaxHandlers, {}, {}).status, Status::invalid_handler},
           {a().call(to_b, 1, long_header, {}, {}).status, Status::header_too_long},
           {a().reply(nobody, {}).status, Status::invalid_caller},
           {a().discard(kNoClaim).status, Status::invalid_claim},
           {finish(a(), [&](const Options& o) { return a().discard(Claim{7}, o); }).status,
            Status::invalid_claim},
           {a().release(Loan{7}), Status::invalid_loan},
           {a().atomic({to_b}, {.bytes = 2}).status, Status::invalid_atomic},
           {a().stream_borrow(kAnyPeer).status, Status::invalid_peer},
           {finish(
                a(),
                [&](const Options& o) { return a().stream_receive(to_b, buffer, {false, 4}, o); })
                .status,
            Status::invalid_element_size},
           {a().deregister_region(Key{7}), Status::bad_key},
           {a().fence(Peer{7}), Status::invalid_peer}}) {
    EXPECT_EQ(status, expected);
  }
  EXPECT_EQ(a().keep({}), kNoLoan);
  EXPECT_THROW(a().set_handler(kMaxHandlers, {}), Error);
  EXPECT_THROW(a().register_region(Layout::strided(&buffer, 1, 1, 1), {}), Error);
  EXPECT_THROW(a().register_memory_kind({}), Error);
  transfer(10);
}

INSTANTIATE_TEST_SUITE_P(, Requests, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
