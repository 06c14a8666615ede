#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

constexpr Rights kAllRights{true, true, true};

// In these, the target never polls unless a handler has to run.
class RemoteMemory : public TwoWorkers {
 protected:
  void SetUp() override {
    open({.caretaker_tick = 100us}, {.loss = 0.03, .duplicate = 0.2, .reorder = 0.1});
  }

  Status put(Key key, std::uint64_t offset, const Buffer& data) {
    return finish(a(), [&](const Options& o) { return a().put({to_b, key, offset}, data, o); })
        .status;
  }

  Status get(Key key, std::uint64_t offset, Buffer& buffer) {
    return finish(a(), [&](const Options& o) { return a().get({to_b, key, offset}, buffer, o); })
        .status;
  }

  Completion atomic(Key key, std::uint64_t offset, const Atomic& atomic) {
    return finish(a(),
                  [&](const Options& o) { return a().atomic({to_b, key, offset}, atomic, o); });
  }
};

TEST_P(RemoteMemory, AGetOfMemoryThatIsBeingWrittenDamagesNoFrame) {
  std::vector<std::uint64_t> memory(1000);
  const Key key = b().register_region(memory, kAllRights);
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ++std::atomic_ref(memory[500]);
    }
  });
  Buffer back(memory.size() * sizeof memory[0]);
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(get(key, 0, back), Status::ok);
  }
  EXPECT_EQ(a().counters().dropped_bad_crc, 0U);
  EXPECT_EQ(b().deregister_region(key), Status::ok);
}

TEST_P(RemoteMemory, PutsAndGetsOfEverySizeLandAtTheirOffsets) {
  Buffer memory(2'000'007);
  const Key key = b().register_region(memory, kAllRights);
  for (const std::size_t size : {0U, 1U, 513U, 1400U, 20'000U, 2'000'000U}) {
    const Buffer data = pattern(size, size);
    Buffer back(size);
    EXPECT_EQ(put(key, 7, data), Status::ok);
    EXPECT_EQ(get(key, 7, back), Status::ok);
    std::ignore = b().counters();
    EXPECT_TRUE(back == data && std::ranges::equal(std::span(memory).subspan(7, size), data));
  }
  EXPECT_EQ(b().deregister_region(key), Status::ok);
}

TEST_P(RemoteMemory, ARefusedAccessTouchesNothingAndLeavesThePeerUsable) {
  for (const std::size_t size : {8U, 20'000U, 200'000U}) {
    Buffer memory(size);
    Buffer data = pattern(size, 1);
    const Key key = b().register_region(memory, kAllRights);
    const Key no_rights = b().register_region(memory, {});
    const Key wrong{static_cast<std::uint64_t>(key) ^ std::uint64_t{1} << 40U};
    for (const auto& [with, offset, expected] : std::vector<std::tuple<Key, std::uint64_t, Status>>{
             {wrong, 0, Status::bad_key},
             {key, size - 7, Status::out_of_bounds},
             {key, UINT64_MAX - 3, Status::out_of_bounds},
             {no_rights, 0, Status::access_denied}}) {
      EXPECT_EQ(put(with, offset, data), expected);
      EXPECT_EQ(get(with, offset, data), expected);
      EXPECT_EQ(atomic(with, offset, {.operand = 1}).status, expected);
    }
    EXPECT_EQ(put(key, 1, data), Status::out_of_bounds);
    EXPECT_EQ(atomic(key, 2, {.bytes = 4, .operand = 1}).status, Status::misaligned);
    EXPECT_TRUE(memory == Buffer(size) && data == pattern(size, 1));
    EXPECT_EQ(put(key, 0, data), Status::ok);
    b().deregister_region(key);
    b().deregister_region(no_rights);
  }
}

TEST_P(RemoteMemory, EachAtomicDoesItsSumAtBothWidths) {
  using Op = Atomic::Op;
  for (const std::uint8_t bytes : {std::uint8_t{4}, std::uint8_t{8}}) {
    const std::uint64_t ones = UINT64_MAX >> (64U - (8U * bytes));
    std::array<std::uint64_t, 2> memory{};
    const Key key = b().register_region(memory, {.atomic = true});
    const auto apply = [&](Op op, std::uint64_t operand, std::uint64_t expected = 0) {
      return atomic(key, 0, {op, bytes, true, operand, expected}).value;
    };
    EXPECT_EQ(apply(Op::swap, UINT64_MAX), 0U);
    EXPECT_EQ(apply(Op::add, 13), ones);
    EXPECT_EQ(apply(Op::bit_and, 10), 12U);
    EXPECT_EQ(apply(Op::bit_or, 9), 8U);
    EXPECT_EQ(apply(Op::bit_xor, 3), 9U);
    EXPECT_EQ(apply(Op::compare_swap, 77, 11), 10U);
    EXPECT_EQ(apply(Op::compare_swap, 55, 10), 10U);
    EXPECT_EQ(atomic(key, 0, {Op::add, bytes, false, 1}).value, 0U);
    b().deregister_region(key);
    EXPECT_EQ(memory, (std::array<std::uint64_t, 2>{56, 0}));
  }
}

TEST_P(RemoteMemory, AtomicsRunOnceAndInOrderHoweverFramesRepeat) {
  std::uint64_t counter = 0;
  const Key key = b().register_region(std::span(&counter, 1), kAllRights);
  constexpr std::uint64_t kAdds = 20'000;
  for (std::uint64_t i = 0; i < kAdds; ++i) {
    accept(a().atomic({to_b, key}, {.operand = 1}, {.user = i}));
  }
  for (std::uint64_t i = 0; i < kAdds; ++i) {
    ASSERT_EQ(a().await(i).value, i);
  }
  b().deregister_region(key);
  EXPECT_EQ(counter, kAdds);
  EXPECT_GT(b().counters().dropped_duplicate, 0U);
}

TEST_P(RemoteMemory, ANotificationOrAFenceComesAfterTheBytes) {
  for (const std::size_t size : {8U, 20'000U, 1'000'000U}) {
    Buffer memory(size);
    const Buffer first = pattern(size, 1);
    const Buffer second = pattern(size, 2);
    const Key key = b().register_region(memory, kAllRights);
    bool notified = false;
    auto handler = [&](Arrival& put) {
      EXPECT_EQ(std::tuple(put.kind, put.immediate_data, put.length),
                std::tuple(Arrival::Kind::put, 9U, size));
      EXPECT_TRUE(memory == first);
      notified = true;
    };
    b().set_handler(4, handler);
    accept(a().put_notify({to_b, key}, first, {5, 9}));
    EXPECT_EQ(a().status_of(0), Status::unknown_handler);
    accept(a().put_notify({to_b, key}, first, {4, 9}));
    serve_until([&] { return notified; });

    accept(a().put({to_b, key}, second));
    ASSERT_EQ(a().fence(size == 8 ? to_b : kAnyPeer), Status::ok);
    transfer(1);
    EXPECT_TRUE(memory == second);
    EXPECT_EQ(std::pair(a().status_of(0), a().status_of(0)), std::pair(Status::ok, Status::ok));
    b().deregister_region(key);
  }
}

TEST_P(RemoteMemory, AFenceHoldsRepliesAndStreamsToo) {
  Buffer memory(1'000'000);
  const Key key = a().register_region(memory, kAllRights);
  const Options reusable{.level = Level::reusable};
  auto handler = [&](Arrival& call) {
    accept(b().put({call.peer, key}, messages.back()));
    EXPECT_EQ(b().fence(call.peer), Status::ok);
    accept(b().stream_send(call.peer, std::span(messages.back()).first(1), reusable));
    accept(b().reply(call.caller, {}, reusable));
  };
  b().set_handler(1, handler);
  for (const bool by_stream : {false, true}) {
    messages.push_back(pattern(memory.size(), messages.size()));
    Buffer byte(1);
    const auto call = [&](const Options& o) { return a().call(to_b, 1, {}, {}, {}, o); };
    const auto read = [&](const Options& o) { return a().stream_receive(to_b, byte, {}, o); };
    if (by_stream) {
      accept(call({}));
    }
    by_stream ? serve(read) : serve(call);
    EXPECT_TRUE(memory == messages.back());
    by_stream ? a().await(0) : serve(read);
  }
  a().deregister_region(key);
}

TEST_P(RemoteMemory, DeregisteringStopsTransfersAndRetiresTheKey) {
  constexpr std::size_t kSize = 64U << 20U;
  void* start = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Key old_key = b().register_region(Layout::contiguous(start, kSize), kAllRights);
  const Buffer data(kSize, std::byte{1});
  Buffer back(kSize);
  accept(a().put({to_b, old_key}, data, {.user = 1}));
  accept(a().get({to_b, old_key}, back, {.user = 2}));
  while (b().counters().remote_accesses < 2) {
    a().poll();
  }
  ASSERT_EQ(b().deregister_region(old_key), Status::ok);
  // From here, any access faults.
  ASSERT_EQ(mprotect(start, kSize, PROT_NONE), 0);
  for (const std::uint64_t user : {1U, 2U}) {
    const Status status = a().status_of(user);
    EXPECT_TRUE(status == Status::bad_key || status == Status::ok) << status;
  }
  ASSERT_EQ(mprotect(start, kSize, PROT_READ | PROT_WRITE), 0);
  const Key new_key = b().register_region(Layout::contiguous(start, kSize), kAllRights);
  EXPECT_EQ(put(old_key, 0, Buffer(8)), Status::bad_key);
  EXPECT_EQ(put(new_key, 0, Buffer(8)), Status::ok);
  b().deregister_region(new_key);
  munmap(start, kSize);
}

INSTANTIATE_TEST_SUITE_P(, RemoteMemory, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
