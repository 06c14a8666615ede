// Sends from registered memory and from mbufs. Links that cannot attach must still deliver them.
#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "api/two_workers.hpp"
#include "mempool/bytes.hpp"
#include "mempool/mbuf.hpp"

namespace tern::test {
namespace {

using testing::HasSubstr;

constexpr std::size_t kSize = 1U << 20U;

class ZeroCopy : public TwoWorkers {
 protected:
  // TERN_TEST_ATTACHES lists the kinds of memory that the given link is expected to send in place.
  void expect_sent(const Source& source, const Buffer& content, std::string_view kind) {
    Buffer arrived(content.size());
    const Counters before = a().counters();
    ASSERT_EQ(b().receive({.tag = 1, .buffer = arrived, .user = 1}), Status::ok);
    accept(a().send(to_b, 1, source, {.user = 1}));
    EXPECT_EQ(b().status_of(1), Status::ok);
    EXPECT_EQ(a().status_of(1), Status::ok);
    EXPECT_TRUE(arrived == content);
    const Counters after = a().counters();
    const std::uint64_t attached = after.bytes_attached - before.bytes_attached;
    EXPECT_GE(attached + after.bytes_copied - before.bytes_copied, content.size());
    const char* kinds = std::getenv("TERN_TEST_ATTACHES");
    if (kinds != nullptr && std::string_view(kinds).contains(kind)) {
      EXPECT_GT(attached, content.size() * 3 / 4);
    } else {
      EXPECT_EQ(attached, 0U);
    }
  }

  Buffer& message = messages.emplace_back(pattern(kSize, 1));
};

TEST_P(ZeroCopy, OnlyRegisteredMemoryIsAttached) {
  open();
  expect_sent(message, message, "unregistered");
  context(0).register_memory(message);
  context(1).register_memory(message);
  expect_sent(message, message, "heap");
  context(1).deregister_memory(message);
  expect_sent(message, message, "heap");
  context(0).deregister_memory(message);
  expect_sent(message, message, "unregistered");
}

TEST_P(ZeroCopy, AChainOfMbufsIsSentAndReceived) {
  constexpr std::size_t kSegment = 60'000;
  const mem::MbufPool pool(15, kSegment, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
  open();
  const Buffer content = pattern((4 * kSegment) + 7, 2);
  mem::Mbuf chain = pool.allocate();
  for (mem::Bytes rest = content; !rest.empty();
       rest = rest.subspan(std::min(rest.size(), kSegment))) {
    mem::Mbuf segment = pool.allocate();
    segment.resize(std::min(rest.size(), kSegment));
    mem::copy(segment.data(), rest.first(segment.size()));
    ASSERT_EQ(rte_pktmbuf_chain(chain.get(), segment.release()), 0);
  }
  context(0).register_pool(pool.get());
  expect_sent(Layout::mbufs(chain.get()), content, "mbufs");
  context(0).deregister_pool(pool.get());

  accept(a().send(to_b, 2, std::span(message).first(content.size()), {.user = 2}));
  EXPECT_EQ(finish(b(),
                   [&](const Options& o) {
                     return b().receive({.tag = 2}, Layout::mbufs(chain.get()), o);
                   })
                .status,
            Status::ok);
  EXPECT_EQ(a().status_of(2), Status::ok);
  Buffer copy(content.size());
  rte_pktmbuf_read(chain.get(), 0, static_cast<std::uint32_t>(copy.size()), copy.data());
  EXPECT_TRUE(std::ranges::equal(copy, std::span(message).first(copy.size())));
}

TEST_P(ZeroCopy, MemoryCanBeDeregisteredInMidTransfer) {
  open({}, {.loss = 0.02, .duplicate = 0.02, .reorder = 0.02, .corrupt = 0.02});
  for (int round = 0; round < 5; ++round) {
    context(0).register_memory(message);
    Buffer arrived(kSize);
    ASSERT_EQ(b().receive({.tag = 1, .buffer = arrived, .user = 1}), Status::ok);
    const std::uint64_t frames = a().counters().frames_sent;
    ASSERT_EQ(a().send({to_b, 1, message, 1}), Status::ok);
    serve_until([&] { return a().counters().frames_sent > frames + 20; });
    context(0).deregister_memory(message);
    EXPECT_EQ(b().status_of(1), Status::ok);
    EXPECT_EQ(a().status_of(1), Status::ok);
    EXPECT_TRUE(arrived == pattern(kSize, 1));
  }
}

// No ack vouches for these frames, so the driver has to be made to give them back.
TEST_P(ZeroCopy, ASendThatIsGivenUpCompletesThoughThePeerIsSilent) {
  // Dedicated contexts share an lcore, so the peer could not be stopped alone.
  open({}, {}, Mode::inlined);
  transfer(8);
  context(0).register_memory(message);
  const auto stall = [](void* released, void*, const void*, std::size_t) {
    static_cast<std::atomic<bool>*>(released)->wait(false);
    return true;
  };
  std::atomic<bool> released = false;
  // The peer's engine stops inside this copier.
  const MemoryKind slow = b().register_memory_kind({stall, stall, &released});
  Buffer arrived(kSize);
  accept(b().receive({.tag = 1}, Layout::contiguous(arrived.data(), kSize).in(slow), {.user = 1}));
  const Completion done = finish(a(), [&](Options options) {
    options.timeout = 200ms;
    return a().send(to_b, 1, message, options);
  });
  released = true;
  released.notify_all();
  EXPECT_EQ(done.status, Status::timed_out);
  b().await(1);
  transfer(5000);
}

TEST_P(ZeroCopy, WrongRegistrationsAreNamed) {
  open();
  const std::span<const std::byte> all(message);
  context(0).register_memory(all.subspan(100, 50'000));
  context(0).register_memory(all.first(100));
  context(0).register_memory(all.subspan(50'100));
  EXPECT_THAT(error_from([&] { context(0).register_memory(all.subspan(99, 2)); }),
              HasSubstr("already registered"));
  EXPECT_THAT(error_from([&] { context(0).register_memory({}); }), HasSubstr("null, empty"));
  EXPECT_THAT(error_from([&] { context(0).deregister_memory(all); }),
              HasSubstr("not what was registered"));
  EXPECT_THAT(error_from([&] { context(0).register_pool(nullptr); }), HasSubstr("null"));
  EXPECT_EQ(a().send(to_b, 1, Layout::mbufs(nullptr)).status, Status::invalid_buffer);
  expect_sent(message, message, "heap");
}

INSTANTIATE_TEST_SUITE_P(, ZeroCopy, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
