#include <gmock/gmock.h>

#include <optional>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

using Kind = PeerEvent::Kind;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

/// A worker that keeps its events.
struct Watcher {
  explicit Watcher(Context& context) : worker(context) { worker.set_peer_handler(*this); }

  void operator()(const PeerEvent& event) {
    events.push_back(event);
    react(event);
  }

  /// Waits for at least `count` events, and returns all that there are.
  std::vector<PeerEvent> take(std::size_t count) {
    const auto limit = std::chrono::steady_clock::now() + kPatience;
    while (events.size() < count && std::chrono::steady_clock::now() < limit) {
      worker.wait({}, 10ms);
    }
    return std::exchange(events, {});
  }

  std::vector<PeerEvent> events;
  std::function<void(const PeerEvent&)> react = [](const PeerEvent&) {};
  TestWorker worker;
};

auto is(Kind kind, Peer peer, Status cause = Status::ok, void* context = nullptr) {
  return FieldsAre(kind, peer, context, cause);
}

using PeerEvents = TwoWorkers;

TEST_P(PeerEvents, BothEndsSeeAConnectionComeAndGoAndComeAgain) {
  open();
  Watcher caller(context(0));
  Watcher callee(context(1));
  // The same worker again is no restart.
  for (int round = 0; round < 2; ++round) {
    const Peer peer = caller.worker.connect(callee.worker.address());
    EXPECT_THAT(caller.take(1), ElementsAre(is(Kind::connected, peer)));
    const std::vector<PeerEvent> accepted = callee.take(1);
    ASSERT_THAT(accepted, ElementsAre(FieldsAre(Kind::connected, testing::_, nullptr, Status::ok)));
    EXPECT_EQ(callee.worker.address_of(accepted[0].peer), caller.worker.address());

    ASSERT_EQ(caller.worker.close(peer), Status::ok);
    EXPECT_THAT(caller.take(1), ElementsAre(is(Kind::down, peer, Status::closed)));
    EXPECT_THAT(callee.take(1), ElementsAre(is(Kind::down, accepted[0].peer, Status::peer_closed)));
  }
}

TEST_P(PeerEvents, TheHandlerExplainsAndReconnectsToARestartedPeer) {
  open();
  std::string explained;
  Watcher watcher(context(0));
  std::optional<TestWorker> other(context(1));
  const Address address = other->address();
  const Peer peer = watcher.worker.connect(address);
  void* const mine = &explained;
  ASSERT_EQ(watcher.worker.set_peer_context(peer, mine), Status::ok);
  EXPECT_THAT(watcher.take(1), ElementsAre(is(Kind::connected, peer, Status::ok, mine)));

  watcher.react = [&](const PeerEvent& event) {
    if (event.kind == Kind::down && explained.empty()) {
      explained = watcher.worker.explain(event.cause, event.peer);
      EXPECT_EQ(watcher.worker.connect(address), peer);
      EXPECT_EQ(watcher.worker.send({.to = peer, .tag = 5, .user = 1}), Status::ok);
    }
  };
  other.emplace(context(1), address.port);
  EXPECT_THAT(watcher.take(3), ElementsAre(is(Kind::down, peer, Status::peer_closed, mine),
                                           is(Kind::restarted, peer, Status::ok, mine),
                                           is(Kind::connected, peer, Status::ok, mine)));
  EXPECT_EQ(explained, to_string(address) + ": the peer closed the connection");
  ASSERT_EQ(other->receive({.tag = 5}), Status::ok);
  EXPECT_EQ(other->status_of(0), Status::ok);
  EXPECT_EQ(watcher.worker.status_of(1), Status::ok);
  watcher.worker.close();
}

TEST_P(PeerEvents, AFailedAttemptIsDownAfterItsOperationsHaveEnded) {
  open({.peer_timeout = 100ms});
  Request request;
  Watcher watcher(context(0));
  const Address vacated = Worker(context(1)).address();
  const Peer absent = watcher.worker.connect(vacated);
  const Started started = watcher.worker.send(absent, 1, {}, {.request = &request});
  watcher.react = [&](const PeerEvent&) { EXPECT_FALSE(request.pending()); };
  EXPECT_THAT(watcher.take(1), ElementsAre(is(Kind::down, absent, Status::peer_unreachable)));
  EXPECT_EQ(started.status == Status::ok ? request.result().status : started.status,
            Status::peer_unreachable);
}

TEST_P(PeerEvents, ClosingRunsTheLastEvents) {
  open();
  Watcher watcher(context(0));
  const Peer peer = watcher.worker.connect(b().address());
  // The watcher does not poll, so its first event is still waiting too.
  serve_until([&] { return watcher.worker.counters().connections_opened == 1; });
  watcher.react = [&](const PeerEvent&) {
    EXPECT_THAT(error_from([&] { watcher.worker.connect(b().address()); }),
                testing::EndsWith("closed by this worker"));
  };
  EXPECT_EQ(watcher.worker.close().status, Status::ok);
  EXPECT_THAT(watcher.events,
              ElementsAre(is(Kind::connected, peer), is(Kind::down, peer, Status::closed)));
}

TEST_P(PeerEvents, ANewHandlerHearsOfPeersThatAreConnectedAlready) {
  open();
  Watcher caller(context(0));
  const Watcher callee(context(1));
  const Peer peer = caller.worker.connect(callee.worker.address());
  ASSERT_EQ(caller.take(1).size(), 1U);
  caller.worker.set_peer_handler({});
  caller.worker.set_peer_handler(caller);
  EXPECT_THAT(caller.take(1), ElementsAre(is(Kind::connected, peer)));
}

TEST_P(PeerEvents, NothingIsKeptForALaterHandler) {
  open();
  Watcher watcher(context(0));
  watcher.worker.set_peer_handler({});
  const Peer peer = watcher.worker.connect(b().address());
  serve_until([&] { return watcher.worker.counters().connections_opened == 1; });
  ASSERT_EQ(watcher.worker.close(peer), Status::ok);
  serve_until([&] { return watcher.worker.counters().connections_ended == 1; });

  watcher.worker.set_peer_handler(watcher);
  EXPECT_EQ(watcher.worker.status_of(0), Status::ok);
  EXPECT_EQ(watcher.worker.connect(b().address()), peer);
  EXPECT_THAT(watcher.take(1), ElementsAre(is(Kind::connected, peer)));
  watcher.worker.set_peer_handler({});
  EXPECT_EQ(watcher.worker.close().status, Status::ok);
  EXPECT_THAT(watcher.events, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, PeerEvents, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
