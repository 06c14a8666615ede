#include <gmock/gmock.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <set>
#include <thread>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

using testing::HasSubstr;

class Monitoring : public TwoWorkers {
 protected:
  static Row row_of(std::string_view subject, const Worker& worker) {
    const std::vector<Row> rows = inspect(subject);
    const auto found = std::ranges::find(rows, to_string(worker.address()),
                                         [](const Row& row) { return row.text("worker"); });
    return found != rows.end() ? *found : Row{};
  }

  static std::uint64_t sum(std::string_view subject, std::string_view field) {
    std::uint64_t total = 0;
    for (const Row& row : inspect(subject)) {
      total += row.number(field);
    }
    return total;
  }

  void await_limit(std::string_view limit) {
    SCOPED_TRACE(limit);
    serve_until([&] { return row_of("peer", a()).text("limit") == limit; });
  }

  /// Keeps `a` sending large messages to `b` until it is seen to have this limit.
  void stream_until(std::string_view limit) {
    const Buffer& message = messages.emplace_back(8U << 20U);
    Buffer& arrived = messages.emplace_back(message.size());
    TestRequest sent(a());
    serve_until([&] {
      if (!sent.pending()) {
        EXPECT_EQ(b().receive({.buffer = arrived}), Status::ok);
        accept(a().send(to_b, 0, message, sent));
      }
      return row_of("peer", a()).text("limit") == limit;
    });
    context(0).set("faults", "loss=0");
    serve_until([&] { return !sent.pending(); });
  }
};

TEST_P(Monitoring, APeersFramesAreCountedOnBothSides) {
  open({}, {.loss = 0.05});
  transfer(4U << 20U);
  context(0).set("faults", "");
  context(1).set("faults", "");
  transfer(8);
  // Frames may still be on their way, so it looks until the two sides agree.
  Row sender;
  Row receiver;
  serve_until([&] {
    sender = row_of("peer", a());
    receiver = row_of("peer", b());
    return sender.number("frames_sent_total") -
               (receiver.number("frames_received_total") + receiver.number("frames_skipped_total") -
                receiver.number("frames_late_total")) <
           20;
  });
  EXPECT_EQ(sender.text("peer"), to_string(b().address()));
  EXPECT_EQ(sender.text("state"), "connected");
  EXPECT_EQ(sender.number("retransmits_total"), a().counters().retransmits);
  EXPECT_GT(sender.number("retransmits_total"), 10U);
  EXPECT_GE(receiver.number("frames_skipped_total") + 20, a().counters().faults_lost);
  EXPECT_EQ(sum("port", "faults_lost_total"),
            a().counters().faults_lost + b().counters().faults_lost);
  EXPECT_EQ(row_of("worker", b()).number("messages_received_total"), 2U);
}

TEST_P(Monitoring, TheLimitIsTheReceiverOrItsCredit) {
  open({.eager_budget = 64U << 10U});
  transfer(8);
  await_limit("application");
  EXPECT_EQ(a().send({to_b, 1, messages.emplace_back(1U << 20U), 1}), Status::ok);
  await_limit("receiver");
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(a().send({to_b, 2, messages.emplace_back(4096), 2}), Status::ok);
  }
  await_limit("credit");
  serve_until([&] { return row_of("peer", b()).number("eager_bytes_held") > 16U << 10U; });
  a().close(CloseMode::force);
}

TEST_P(Monitoring, TheLimitIsTheWindowOnceThatIsLowered) {
  open();
  transfer(8);
  context(0).set("flight_frames", "2");
  EXPECT_LE(row_of("peer", a()).number("window"), 2U);
  stream_until("window");
}

TEST_P(Monitoring, TheLimitIsThePoolOfFrames) {
  open({.send_frames = 64, .queue_target = 50ms});
  stream_until("pool");
}

// Delay would not do: where one lcore has both ends, all of it is spent waiting for polls.
TEST_P(Monitoring, TheLimitIsCongestionWhenMostFramesAreLost) {
  open();
  transfer(1U << 20U);
  context(0).set("faults", "loss=0.6");
  stream_until("congestion");
}

TEST_P(Monitoring, TheLimitIsTheLinkUntilANewTimeoutEndsThePeer) {
  open({.peer_timeout = 1h});
  transfer(8);
  context(0).set("faults", "loss=1");
  EXPECT_EQ(a().send({to_b, 1, {}, 1}), Status::ok);
  await_limit("link");
  context(0).set("peer_timeout", "50ms");
  EXPECT_EQ(a().status_of(1), Status::peer_unreachable);
  EXPECT_EQ(row_of("peer", a()).text("state"), "ended");
  EXPECT_EQ(row_of("peer", a()).text("cause"), to_string(Status::peer_unreachable));
  b().close(CloseMode::force);
}

TEST_P(Monitoring, ANewEagerLimitHoldsForAConnectedPeer) {
  open();
  transfer(8);
  context(0).set("eager_limit", "16");
  EXPECT_EQ(a().send({to_b, 1, messages.emplace_back(32), 1}), Status::ok);
  await_limit("receiver");
  EXPECT_EQ(b().receive({.tag = 1, .buffer = messages.emplace_back(32)}), Status::ok);
  EXPECT_EQ(a().status_of(1), Status::ok);
  EXPECT_THAT(error_from([&] { context(0).set("max_peers", "3"); }), HasSubstr("cannot change"));
  EXPECT_THAT(error_from([&] { context(0).set("eager_limt", "3"); }), HasSubstr("eager_limit"));
  EXPECT_THAT(error_from([&] { context(0).set("peer_timeout", "1"); }), HasSubstr("with a unit"));
}

TEST_P(Monitoring, EveryMbufIsFoundWhileTrafficRuns) {
  open({}, {.loss = 0.01, .duplicate = 0.05, .reorder = 0.2});
  std::uint64_t looks = 0;
  std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested() || looks == 0; std::this_thread::sleep_for(200us)) {
      for (const Row& pool : inspect("pool")) {
        std::uint64_t held = 0;
        for (const char* holder : {"in_device", "receiving", "sending", "in_rings", "lent"}) {
          held += pool.number(holder);
        }
        ASSERT_EQ(pool.number("free") + held, pool.number("size"));
        ++looks;
      }
    }
  });
  for (int i = 0; i < 10; ++i) {
    transfer(1U << 20U);
  }
  watcher = {};
  EXPECT_GT(looks, 0U);
}

TEST_P(Monitoring, LentMbufsAndLeakedOnesShow) {
  open();
  Loan loan = kNoLoan;
  auto keep = [&](Arrival& arrival) { loan = b().keep(arrival); };
  transfer(8);
  b().set_handler(1, keep);
  serve([&](const Options& options) { return a().send_active(to_b, 1, {}, {}, options); });
  serve_until([&] { return loan != kNoLoan; });
  if (GetParam().wire == Wire::udp) {
    rte_mempool* pool = rte_mempool_lookup(std::string(inspect("pool")[0].text("pool")).c_str());
    rte_mbuf* leaked = rte_pktmbuf_alloc(pool);
    EXPECT_EQ(sum("pool", "elsewhere"), 1U);
    rte_pktmbuf_free(leaked);
  } else if (GetParam().wire == Wire::given) {
    EXPECT_EQ(sum("pool", "lent"), 1U);
  }
  EXPECT_EQ(b().release(loan), Status::ok);
  serve_until([&] { return sum("pool", "lent") + sum("pool", "elsewhere") == 0; });
}

TEST_P(Monitoring, PagesHaveEveryRowOnce) {
  open();
  for (std::uint16_t port = 1; port < 70; ++port) {
    a().connect({b().address().ip, port});
  }
  for (const char* subject : kSubjects) {
    std::vector<std::string> whole;
    std::ranges::transform(inspect(subject), std::back_inserter(whole), &Row::id);
    std::vector<std::string> paged;
    for (std::vector<Row> page = inspect(subject, "", 1); !page.empty();
         page = inspect(subject, page.back().id, 33)) {
      std::ranges::transform(page, std::back_inserter(paged), &Row::id);
    }
    EXPECT_THAT(paged, testing::IsSupersetOf(whole)) << subject;
    EXPECT_EQ(std::set(paged.begin(), paged.end()).size(), paged.size());
  }
  EXPECT_GE(inspect("peer").size(), 70U);
  EXPECT_EQ(inspect("ring").size(), GetParam().mode == Mode::dedicated ? 6U : 0U);
  EXPECT_THAT(error_from([] { inspect("pear"); }), HasSubstr("peer"));
  EXPECT_THAT(error_from([] { inspect("peer", "1_2"); }), HasSubstr("not a row's id"));
  a().close(CloseMode::force);
}

INSTANTIATE_TEST_SUITE_P(Everywhere, Monitoring, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
