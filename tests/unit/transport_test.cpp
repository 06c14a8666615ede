#include <algorithm>
#include <array>
#include <set>

#include "proto/transport/congestion.hpp"
#include "proto/transport/receive_window.hpp"
#include "proto/transport/send_window.hpp"
#include "proto/transport/timer_heap.hpp"
#include "support/property.hpp"

namespace tern::transport {
namespace {

using namespace std::chrono_literals;
using test::check_property;

TEST(ReceiveWindow, AgreesWithASetOfNumbers) {
  check_property([](const std::vector<std::uint8_t>& steps, std::uint8_t before_wrap) {
    using Arrival = ReceiveWindow::Arrival;
    constexpr std::uint32_t kSize = 128;
    mem::BlockPool bitmaps(ReceiveWindow::bitmap_bytes(kSize), 1);
    ReceiveWindow window(bitmaps, kSize);
    std::uint64_t next = (std::uint64_t{1} << 32U) - before_wrap;
    window.restart(static_cast<std::uint32_t>(next));
    std::set<std::uint64_t> held;
    for (const std::uint8_t step : steps) {
      const std::uint64_t sequence = step % 4 == 0 ? next : next + (step % 140U) - 4;
      const Arrival arrival = window.accept(static_cast<std::uint32_t>(sequence));
      if (sequence >= next + kSize) {
        RC_ASSERT(arrival == Arrival::out_of_window);
      } else if (sequence < next || !held.insert(sequence).second) {
        RC_ASSERT(arrival == Arrival::duplicate);
      } else {
        RC_ASSERT(arrival == (sequence == next ? Arrival::in_order : Arrival::out_of_order));
      }
      while (held.erase(next) != 0) {
        ++next;
      }
      std::array<wire::AckRange, kSize> storage{};
      std::set<std::uint64_t> listed;
      for (const wire::AckRange range : window.ranges(storage).listed) {
        for (unsigned offset = range.first; offset < range.end; ++offset) {
          listed.insert(next + offset);
        }
      }
      RC_ASSERT(window.next() == static_cast<std::uint32_t>(next));
      RC_ASSERT(listed == held);
      RC_ASSERT(window.ranges({}).complete == held.empty());
      RC_ASSERT(bitmaps.in_use() == (held.empty() ? 0U : 1U));
    }
  });
}

// Frames 100 to 105 in flight, sent at 0 us with counters 0 to 5.
class SendWindowTest : public testing::Test {
 protected:
  SendWindow::AckEffect acknowledge(const Ack& ack) {
    EchoEvidence evidence{ack.echo};
    return window.acknowledge(ack, evidence);
  }

  SendWindowTest() {
    window.restart(100, {.body = 64, .flight = 6, .span = 8});
    while (window.append(64) != nullptr) {
      window.mark_sent(window.next_sendable(nullptr), counter++, 0us);
    }
  }

  std::vector<std::uint32_t> resend(Time now) {
    window.detect_losses(now, [](const SendFrame&) { return 10us; });
    std::vector<std::uint32_t> sequences;
    while (window.has_sendable()) {
      SendFrame& frame = window.next_sendable(nullptr);
      window.mark_sent(frame, counter++, now);
      sequences.push_back(frame.sequence);
    }
    return sequences;
  }

  using Sequences = std::vector<std::uint32_t>;
  mem::BlockPool blocks{SendFrame::block_bytes(100), 16};
  mem::Attachments attachments{0};
  SendWindow window{blocks, 16, attachments};
  std::uint32_t counter = 0;
};

TEST_F(SendWindowTest, AGapIsLostOnlyAfterItsTime) {
  const wire::AckRange held{1, 3};
  EXPECT_EQ(acknowledge({101, 3, false, mem::bytes_of(held)}).echo_sent_at, 0us);
  EXPECT_EQ(blocks.in_use(), 3U);
  EXPECT_TRUE(window.is_acked(100));
  EXPECT_FALSE(window.is_acked(102));
  EXPECT_EQ(resend(9us), Sequences{});
  EXPECT_EQ(resend(10us), Sequences{101});
  EXPECT_EQ(acknowledge({104, 3}).needless_resends, 1);
}

TEST_F(SendWindowTest, APartialAckCondemnsOnlyWhatItShowsMissing) {
  acknowledge({101, 5, true});
  EXPECT_EQ(resend(10us), Sequences{101});
  acknowledge({101, 5, false});
  EXPECT_EQ(resend(20us), (Sequences{102, 103, 104, 105}));
}

TEST_F(SendWindowTest, AHoleHoldsBackTheSpanButNotTheFlight) {
  const wire::AckRange held{1, 6};
  acknowledge({100, 5, false, mem::bytes_of(held)});
  EXPECT_NE(window.append(64), nullptr);
  EXPECT_NE(window.append(64), nullptr);
  EXPECT_EQ(window.append(64), nullptr);
}

TEST_F(SendWindowTest, AnAckOfFramesNeverSentChangesNothing) {
  const wire::AckRange beyond{1, 7};
  const std::array<wire::AckRange, 2> falling{{{3, 4}, {1, 2}}};
  EXPECT_FALSE(acknowledge({107, 5}).valid);
  EXPECT_FALSE(acknowledge({100, 5, false, mem::bytes_of(beyond)}).valid);
  EXPECT_FALSE(acknowledge({100, 5, false, mem::bytes_of(falling)}).valid);
  EXPECT_EQ(blocks.in_use(), 6U);
}

struct PlainTimer final : Timer {
  void handle_timer() override {}
};

TEST(TimerHeap, AlwaysYieldsTheEarliest) {
  check_property([](const std::vector<std::pair<std::uint8_t, std::uint8_t>>& steps) {
    std::array<PlainTimer, 16> timers{};
    TimerHeap heap;
    for (const auto& [which, due] : steps) {
      Timer& timer = timers.at(which % timers.size());
      const Time earliest = std::ranges::min(timers, {}, &Timer::due).due;
      RC_ASSERT(heap.next_due() == earliest);
      if (due % 5 == 0) {
        heap.cancel(timer);
      } else if (due % 5 == 1) {
        RC_ASSERT((heap.pop_due(Time(due)) != nullptr) == (earliest <= Time(due)));
      } else {
        heap.fire_by(timer, Time(due));
        RC_ASSERT(timer.due <= Time(due));
      }
    }
  });
}

TEST(Congestion, AFlowThatKeepsBeingCutForLossPausesEverLessOften) {
  using std::chrono::microseconds;
  Congestion congestion(1024, microseconds(500), 0);
  std::uint32_t cuts = 0;
  std::vector<std::uint32_t> pauses;
  for (std::uint32_t round = 1; round < 600; ++round) {
    const microseconds base(8000);
    congestion.handle_ack({.round_trip = base + microseconds(400),
                           .base = base,
                           .echo = round,
                           .frames_before = congestion.flight(),
                           .frames_freed = congestion.flight()});
    congestion.note_resend();
    cuts += congestion.end_round(1024, round, round * base) == Congestion::Verdict::cut ? 1 : 0;
    if (congestion.flight() == 1) {
      pauses.push_back(cuts);
    }
  }
  EXPECT_EQ(pauses, (std::vector<std::uint32_t>{4, 8, 16, 32, 64}));
}

TEST(Congestion, TakesLossForAQueueOnlyIfWaitingForPollsDoesNotExplainTheDelay) {
  using std::chrono::microseconds;
  const auto window_after_loss = [](microseconds unpolled) {
    Congestion congestion(64, microseconds(500), 0);
    congestion.note_resend();
    EXPECT_TRUE(congestion.handle_ack({.round_trip = microseconds(1020),
                                       .base = microseconds(20),
                                       .unpolled = unpolled,
                                       .frames_before = 64,
                                       .frames_freed = 63}));
    congestion.end_round(64, 64, microseconds(1020));
    return congestion.flight();
  };
  EXPECT_EQ(window_after_loss(microseconds(950)), 64);
  EXPECT_LT(window_after_loss(microseconds(500)), 64);
}

}  // namespace
}  // namespace tern::transport
