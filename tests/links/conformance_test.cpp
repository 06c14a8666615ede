// What every link must do.
#include <algorithm>

#include "links/link_pair.hpp"

namespace tern::test {
namespace {

class Conformance : public LinkPair {
 protected:
  [[nodiscard]] std::size_t max_frame() const {
    return std::min(a->link->shape().traits.max_frame, b->link->shape().traits.max_frame);
  }

  // Sends them with few enough in flight that no link has a reason to drop one.
  void expect_to_cross(const std::vector<Buffer>& frames, const Route& way) {
    const std::size_t window = std::min<std::size_t>(b->link->shape().traits.queue_frames, 100);
    b->arrived.clear();
    for (std::size_t sent = 0; sent < frames.size() && !HasFatalFailure(); ++sent) {
      poll_until([&] { return sent - b->arrived.size() < window; });
      send(*a, way, frames[sent]);
    }
    poll_until([&] { return b->arrived.size() >= frames.size(); });
    ASSERT_EQ(b->arrived.size(), frames.size());
    for (std::size_t i = 0; i < frames.size(); ++i) {
      ASSERT_TRUE(b->arrived[i].frame == frames[i]) << "frame " << i << " of " << frames[i].size();
      ASSERT_EQ(b->arrived[i].from, (Address{a->address().ip, way.from_port}));
    }
  }
};

TEST_P(Conformance, FramesOfEverySizeArriveExactAndInOrder) {
  ASSERT_GE(max_frame(), 1000U);
  std::vector<Buffer> frames;
  for (std::size_t size = 1; size <= max_frame();
       size += size < 300 || size + 40 > max_frame() ? 1 : 37) {
    frames.push_back(pattern(size, size));
  }
  expect_to_cross(frames, route(*a, *b));
}

TEST_P(Conformance, MbufsReturnOverSeveralPoolsOfTraffic) {
  const std::vector<Buffer> frames(a->queue->pool().get()->size, pattern(400, 1));
  for (int round = 0; round < 3; ++round) {
    expect_to_cross(frames, route(*a, *b));
  }
  EXPECT_EQ(a->counters.link_dropped_send_error, 0U);
}

TEST_P(Conformance, AReceiverThatDoesNotPollBlocksNobodyAndRecovers) {
  const Buffer frame = pattern(max_frame(), 1);
  for (int i = 0; i < 6000; ++i) {
    if (std::byte* space =
            a->batch.room() != 0 ? a->batch.add(route(*a, *b), frame.size()) : nullptr) {
      mem::copy(space, frame);
    }
    a->poll();
  }
  for (std::size_t seen = SIZE_MAX; std::exchange(seen, b->arrived.size()) != b->arrived.size();) {
    poll_for(100ms);
  }
  EXPECT_GE(b->arrived.size(),
            std::min<std::size_t>(b->link->shape().traits.queue_frames / 2, 100));
  EXPECT_TRUE(
      std::ranges::all_of(b->arrived, [&](const auto& each) { return each.frame == frame; }));
  b->arrived.clear();
  get_in_touch();
  expect_to_cross({frame}, route(*a, *b));
}

TEST_P(Conformance, APortIsBoundOnceAndFramesNameIt) {
  EXPECT_THROW(b->queue->bind(b->port), Error);
  const std::uint16_t other = b->queue->bind(0);
  EXPECT_NE(other, b->port);
  b->queue->unbind(std::exchange(b->port, other));
  get_in_touch();
  expect_to_cross({pattern(50, 1)}, route(*a, *b));
  b->queue->unbind(other);
  EXPECT_EQ(b->queue->bind(other), other);
}

TEST_P(Conformance, ExpressFramesAndOtherSourcePortsArrive) {
  Route way = route(*a, *b);
  way.express = true;
  expect_to_cross({pattern(36, 1), pattern(1000, 2)}, way);
  way.express = false;
  way.from_port = a->queue->open_source_port();
  ASSERT_EQ(way.from_port == 0, a->link->shape().carrier == Carrier::verbs);
  if (way.from_port != 0) {
    expect_to_cross({pattern(36, 1)}, way);
  }
}

TEST_P(Conformance, ALinkReachesItself) {
  for (int tries = 0; tries < 1000 && a->arrived.empty(); ++tries) {
    send(*a, route(*a, *a), pattern(99, 1));
    poll_for(20ms);
  }
  ASSERT_FALSE(a->arrived.empty());
  EXPECT_TRUE(a->arrived[0].frame == pattern(99, 1));
  EXPECT_EQ(a->arrived[0].from, a->address());
}

TEST_P(Conformance, FramesForAPortThatNobodyHasHoldUpNoOthers) {
  Route nowhere = route(*a, *b);
  nowhere.to.port ^= 1U;
  for (int i = 0; i < 80; ++i) {
    send(*a, nowhere, pattern(100, 1));
  }
  send(*a, route(*a, *b), pattern(50, 2));
  poll_until([&] { return !b->arrived.empty(); });
  EXPECT_TRUE(b->arrived.back().frame == pattern(50, 2));
}

TEST_P(Conformance, APeerThatStartsOverOnTheSamePortIsFoundAgain) {
  const std::uint16_t port = b->port;
  b = nullptr;
  b = std::make_unique<LinkEnd>(ends.link(1));
  b->queue->unbind(b->port);
  b->port = b->queue->bind(port);
  get_in_touch();
  expect_to_cross({pattern(500, 1)}, route(*a, *b));
}

INSTANTIATE_TEST_SUITE_P(, Conformance, every_wire(), wire_name);

}  // namespace
}  // namespace tern::test
