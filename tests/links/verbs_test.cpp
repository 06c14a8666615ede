// What only the verbs link does.
#include "links/link_pair.hpp"
#include "mempool/attachments.hpp"

namespace tern::test {
namespace {

using Verbs = LinkPair;

TEST_P(Verbs, AQueuePairInErrorIsReplacedAndPeersFollow) {
  const Buffer bytes = pattern(900, 1);
  mem::Attachments attachments(1);
  for (std::uint64_t resets = 1; resets <= 3; ++resets) {
    // A key that the device does not know is a local protection error.
    auto [segments, attachment] =
        attachments.attach(a->queue->pool(), {.bytes = bytes, .key = 0xbad}, bytes, Buffer(4));
    mem::Mbuf frame = a->batch.allocate();
    frame.resize(32);
    frame.append(std::move(segments));
    Route there = route(*a, *b);
    there.express = resets % 2 == 0;
    a->batch.add({std::move(frame), there});
    attachments.recall(attachment);
    poll_until([&] { return a->counters.link_resets == resets; });
    attachments.collect();
    EXPECT_FALSE(attachments.is_recalling());
    // As when `a` sends only data, and `b` only acks.
    Route back = route(*b, *a);
    back.express = true;
    for (int tries = 0; tries < 500 && a->arrived.empty(); ++tries) {
      send(*a, route(*a, *b), Buffer(40));
      send(*b, back, Buffer(40));
      poll_for(20ms);
    }
    poll_until([&] { return !a->arrived.empty(); });
    get_in_touch();
  }
}

TEST_P(Verbs, AnAckPassesDataThatIsWaitingAtEitherEnd) {
  // The sender does not poll, so it reaps nothing and its send queue fills.
  const auto offer = [&](const Route& way, std::size_t size) {
    std::fill_n(a->batch.add(way, size), size, std::byte{1});
    a->batch.remove_first(a->queue->transmit(a->batch.frames(), LinkEnd::now()));
  };
  while (a->batch.empty()) {
    offer(route(*a, *b), 1000);
  }
  Route express = route(*a, *b);
  express.express = true;
  offer(express, 36);
  ASSERT_EQ(a->batch.frames().size(), 1U);
  EXPECT_FALSE(a->batch.frames()[0].route.express);
  std::this_thread::sleep_for(1s);
  b->poll();
  EXPECT_EQ(b->arrived.at(0).frame.size(), 36U);
}

INSTANTIATE_TEST_SUITE_P(, Verbs, given_wire_if("verbs:"), wire_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Verbs);

}  // namespace
}  // namespace tern::test
