// Peers that die, come back, flood or fall silent, and the events that tell of it.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <map>

#include "sim/pair.hpp"

namespace tern::sim {
namespace {

using Event = PeerEvent::Kind;
using testing::ElementsAre;
using testing::IsEmpty;

/// Sees every event that is waiting, as a worker's poll would.
std::vector<Event> take_events(Node& node) {
  std::vector<Event> kinds;
  for (const messaging::Notice& notice : std::exchange(node.notices, {})) {
    EXPECT_TRUE(notice.is_peer_event());
    kinds.push_back(static_cast<Event>(notice.completion.tag));
    node.endpoint->act({messaging::Action::Kind::peer_event_seen, 0, notice.completion.peer});
  }
  return kinds;
}

class SimFailure : public Pair {
 protected:
  static constexpr HandlerId kHandler = 1;

  void SetUp() override { a.endpoint->want_peer_events(true); }

  // A close waits for events to be seen.
  void TearDown() override {
    a.endpoint->want_peer_events(false);
    settle_events();
    a.completions.clear();
    Pair::TearDown();
  }

  std::vector<Event> settle_events() {
    std::vector<Event> all;
    for (world.run_for(1ms); !a.notices.empty(); world.run_for(1ms)) {
      std::ranges::copy(take_events(a), std::back_inserter(all));
    }
    return all;
  }

  /// Starts an operation from `a`, and returns its `user`.
  std::uint64_t start(OperationKind kind, Peer peer, Key key, std::size_t size) {
    using enum OperationKind;
    static constexpr wire::AtomicHeader kAdd{.operand = 1, .bytes = 8, .fetch = 1};
    const Layout bytes = Source(buffers.emplace_back(size));
    const bool reads = kind == receive || kind == stream_receive || kind == get;
    messaging::Command command{.kind = kind,
                               .peer = peer,
                               .subject = kHandler,
                               .user = buffers.size() - 1,
                               .source = reads || kind == atomic ? nullptr : &bytes,
                               .target = reads || kind == call ? &bytes : nullptr};
    if (kind >= put) {
      command.flags = wire::kWantsResult;
      command.subject = static_cast<std::uint64_t>(key);
      command.header = kind == atomic ? mem::bytes_of(kAdd) : mem::Bytes{};
    } else if (reads) {
      command.detail = kind == receive ? kExactTag : 1;
    }
    a.endpoint->start(command, nullptr);
    return command.user;
  }

  void kill_and_restart(Duration dead_for, Status cause);
};

void SimFailure::kill_and_restart(Duration dead_for, Status cause) {
  using enum OperationKind;
  constexpr Tag kOldTag = 7;
  transfer(a, b, 8);
  const Peer peer = connect(a, b);
  b.endpoint->set_handler_known(kHandler, true);
  const Key key = b.endpoint->add_region(Target(buffers.emplace_back(100'000)), {true, true, true})
                      .value_or(Key{});
  a.completions.clear();

  // Our frames arrive, but the peer's are held back, so nothing can complete.
  std::vector<Packet> old;
  world.network.tap = [&](const Packet& packet) {
    old.push_back(packet);
    return packet.to == b.address();
  };
  Pair::send(b, a, 8, kOldTag);
  constexpr std::array kKinds{send, receive, active_message, call, stream_send, stream_receive,
                              put,  get,     atomic};
  constexpr std::array kSizes{8U, 3000U, 8U, 100'000U};
  std::map<std::uint64_t, Status> expected;
  for (std::size_t i = 0; i < 100; ++i) {
    expected[start(kKinds.at(i % kKinds.size()), peer, key, kSizes.at(i % kSizes.size()))] = cause;
  }
  world.run_for(1ms);
  ASSERT_THAT(a.completions, IsEmpty());
  World::kill(b);
  b.notices.clear();
  world.network.tap = {};
  world.run_for(dead_for);
  world.start(b);
  ASSERT_TRUE(world.run_until([&] { return !a.completions.empty(); }, 10s));
  EXPECT_EQ(connect(a, b), peer);
  world.run_for(1ms);

  const std::uint64_t dropped = a.counters().dropped_no_connection;
  for (const Packet& packet : old) {
    world.network.deliver(packet, world.now());
  }
  world.run_for(20s);
  EXPECT_GT(a.counters().dropped_no_connection, dropped);
  EXPECT_EQ(a.counters().eager_bytes_held + b.counters().eager_bytes_held, 0U);
  EXPECT_EQ(b.counters().remote_accesses, 0U);
  std::map<std::uint64_t, Status> ended;
  for (const Completion& completion : a.completions) {
    EXPECT_TRUE(ended.emplace(completion.user, completion.status).second) << "it ended twice";
  }
  EXPECT_EQ(ended, expected);
  transfer(a, b, 100'000);
  transfer(b, a, 8);
  EXPECT_THAT(settle_events(),
              ElementsAre(Event::connected, Event::down, Event::restarted, Event::connected));
}

TEST_F(SimFailure, APeerRestartsWithAHundredOperationsInFlight) {
  kill_and_restart(1s, Status::peer_reset);
}

TEST_F(SimFailure, APeerRestartsAfterItWasGivenUp) {
  kill_and_restart(15s, Status::peer_unreachable);
}

// With nothing sent, only the handshake and the keepalives can find out.
TEST_F(SimFailure, AReceiveAloneFindsOutAboutAnAbsentOrDeadPeer) {
  const auto explain_receive = [&] {
    const Completion failed = await(a, receive(a, 8, 1, connect(a, b)), 10s + 1ms);
    return a.endpoint->explain(failed.status, failed.peer);
  };
  World::kill(b);
  EXPECT_EQ(explain_receive(), "10.0.0.2:8376: the peer is unreachable (never heard, in 10.0 s)");
  EXPECT_THAT(settle_events(), ElementsAre(Event::down));

  world.start(b);
  transfer(b, a, 8);
  World::kill(b);
  EXPECT_EQ(explain_receive(), "10.0.0.2:8376: the peer is unreachable (last heard 10.0 s ago)");
  EXPECT_THAT(settle_events(), ElementsAre(Event::connected, Event::down));
}

TEST_F(SimFailure, EightSendersFloodAReceiverThatPostsNothingForThirtySeconds) {
  struct Flood {
    Node& node;
    Peer to;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;

    bool inject(Tag tag) {
      const Send message{to, tag, mem::bytes_of(sent)};
      return node.endpoint->inject({&message, 1}) == 1;
    }
  };
  std::vector<Flood> floods;
  while (floods.size() < 8) {
    Node& node = world.add_node();
    floods.push_back({node, connect(node, a)});
  }
  const std::uint64_t budget = small_options().settings.eager_budget;
  std::uint64_t most_held = 0;
  const auto flood = [&] {
    for (Tag tag = 0; tag < floods.size(); ++tag) {
      for (; floods[tag].inject(tag); ++floods[tag].sent) {
      }
    }
    most_held = std::max(most_held, a.counters().eager_bytes_held);
    return most_held > budget;
  };
  ASSERT_FALSE(world.run_until(flood, 30s));
  EXPECT_GT(most_held, budget / 10 * 9);

  std::uint64_t number = 0;
  const Receive any{.mask = kAnyTag, .buffer = std::as_writable_bytes(std::span(&number, 1))};
  while (std::ranges::any_of(floods, [](const Flood& one) { return one.received < one.sent; })) {
    a.completions.clear();
    a.endpoint->receive({&any, 1});
    const Completion done = await(a, 0, 1s);
    ASSERT_EQ(done.status, Status::ok);
    ASSERT_EQ(number, floods.at(done.tag).received++);
  }
  EXPECT_EQ(a.counters().eager_bytes_held, 0U);
  for (const Flood& one : floods) {
    EXPECT_NE(one.sent, 0U);
    EXPECT_EQ(one.node.counters().connections_ended, 0U);
  }
  EXPECT_EQ(settle_events(), std::vector(floods.size(), Event::connected));
}

TEST_F(SimFailure, AProcessThatWasStoppedBlamesNoPeerThatKeptRunning) {
  transport::Options patient = small_options();
  patient.settings.peer_timeout = 120s;
  restart(b, patient);
  Node& impatient = world.add_node();
  transfer(a, b, 8);
  transfer(a, impatient, 8);
  settle_events();
  const std::uint64_t received = receive(b, kMebibyte);
  const std::uint64_t sent = send(a, b, kMebibyte);
  const std::uint64_t waiting = receive(a, 8, 1, connect(a, impatient));
  world.run_for(30us);

  // Nothing waits in its queue to show that the peers are alive.
  world.network.tap = [&](const Packet& packet) { return packet.to != a.address(); };
  a.stopped_until = world.now() + 30s;
  world.run_for(30s);
  world.network.tap = {};
  EXPECT_EQ(status_of(a, sent), Status::ok);
  expect_message(b, received, kMebibyte);
  EXPECT_EQ(status_of(a, waiting), Status::peer_reset);
  transfer(a, impatient, 8);
  EXPECT_THAT(settle_events(), ElementsAre(Event::down, Event::connected));
}

TEST_F(SimFailure, AFlappingPeerLeavesBoundedEventsThatEndInTheTruth) {
  for (const bool ends_connected : {true, false}) {
    for (int flap = 0; flap < 300; ++flap) {
      restart(b);
      connect(b, a);
      world.run_for(1ms);
    }
    if (!ends_connected) {
      await(b, close(b, connect(b, a)));
    }
    ASSERT_EQ(a.counters().connections_opened, ends_connected ? 300U : 600U);
    std::vector<Event> events = settle_events();
    EXPECT_LE(events.size(), messaging::kMaxPeerEvents + 3);
    EXPECT_NE(std::erase(events, Event::restarted), 0U);
    EXPECT_EQ(events.back(), ends_connected ? Event::connected : Event::down);
    EXPECT_EQ(std::ranges::search_n(events, 2, Event::connected).size(), 0U);
  }
}

}  // namespace
}  // namespace tern::sim
