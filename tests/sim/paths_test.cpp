// Rails and source ports. Times are virtual, so the ratios here are exact for a seed.
#include <map>

#include "sim/pair.hpp"

namespace tern::sim {
namespace {

class SimRails : public Pair {
 protected:
  SimRails() : Pair(1472, 2) {}

  // The time for `count` messages of `size`, one after another, once the paths are known.
  double nanoseconds(Node& from, Node& to, std::size_t size, int count) {
    transfer(from, to, 2 * kMebibyte);
    Duration taken{};
    for (int i = 0; i < count; ++i) {
      taken += transfer(from, to, size);
      buffers.back() = buffers[buffers.size() - 2] = {};
    }
    return static_cast<double>(taken.count());
  }

  // How much faster `a` and `b` are than a pair that has only the first rail.
  double gain(std::size_t size = 16 * kMebibyte, int count = 1) {
    const double one = nanoseconds(lone_sender, lone_receiver, size, count);
    const double ratio = one / nanoseconds(a, b, size, count);
    RecordProperty("gain", std::to_string(ratio));
    return ratio;
  }

  void count_data_frames() {
    data_frames = {};
    world.network.tap = [this](const Packet& packet) {
      data_frames.at(packet.rail()) += is_data(packet) && packet.bytes.size() > 1000 ? 1 : 0;
      return true;
    };
  }

  Node& lone_sender = world.add_node();
  Node& lone_receiver = world.add_node();
  std::array<double, 2> data_frames{};
};

TEST_F(SimRails, TwoEqualRailsNearlyDoubleOne) {
  EXPECT_GT(gain(), 1.9);
  EXPECT_EQ(a.counters().retransmits, 0U);
}

TEST_F(SimRails, TheyDoSoWhenOneIsLonger) {
  world.network.rails[1].extra_delay = 5us;
  EXPECT_GT(gain(), 1.8);
}

TEST_F(SimRails, TheyDoSoUnderLossToo) {
  world.network.conditions.loss = 0.01;
  EXPECT_GT(gain(16 * kMebibyte, 4), 1.8);
}

class SimUnequalRails
    : public SimRails,
      public testing::WithParamInterface<std::tuple<double, Duration, std::size_t>> {};

TEST_P(SimUnequalRails, AreNoSlowerThanTheBetter) {
  const auto [share, delay, size] = GetParam();
  world.network.rails[1] = {.share_of_rate = share, .extra_delay = delay};
  EXPECT_GE(gain(size, static_cast<int>(std::min<std::size_t>(16 * kMebibyte / size, 64))), 0.995);
}

INSTANTIATE_TEST_SUITE_P(, SimUnequalRails,
                         testing::Combine(testing::Values(0.5, 0.1, 0.01, 0.001),
                                          testing::Values<Duration>(0us, 10us, 500us),
                                          testing::Values(32, 65536, kMebibyte, 16 * kMebibyte)));

TEST_F(SimRails, EachCarriesWhatItDelivers) {
  world.network.rails[0].share_of_rate = 0.25;
  transfer(a, b, 4 * kMebibyte);
  count_data_frames();
  transfer(a, b, 16 * kMebibyte);
  EXPECT_NEAR(data_frames[1] / data_frames[0], 4, 0.2);
  world.network.rails[0].share_of_rate = 1;
  transfer(a, b, 4 * kMebibyte);
  count_data_frames();
  transfer(a, b, 16 * kMebibyte);
  EXPECT_NEAR(data_frames[1] / data_frames[0], 1, 0.05);
}

class SimCutRail : public SimRails, public testing::WithParamInterface<std::size_t> {};

// The stall is the longest that the receiver waits for the next frame in order.
TEST_P(SimCutRail, NothingIsLostTheStallIsShortAndItIsUsedAgain) {
  transfer(a, b, kMebibyte);
  const std::uint64_t received = receive(b, 64 * kMebibyte);
  send(a, b, 64 * kMebibyte);
  world.run_for(500us);
  world.network.rails[GetParam()].cut = true;
  std::uint32_t acked = 0;
  Time advanced_at = world.now();
  Duration stall{};
  world.network.tap = [&](const Packet& packet) {
    if (packet.from.ip.back() == 2 && header_of(packet).ack != acked) {
      acked = header_of(packet).ack;
      stall = std::max(stall, world.now() - std::exchange(advanced_at, world.now()));
    }
    return true;
  };
  world.run_for(1ms);
  RecordProperty("stall_ns", static_cast<int>(stall.count()));
  EXPECT_LT(stall, 200us);
  EXPECT_LT(world.now() - advanced_at, 20us);
  EXPECT_EQ(a.counters().paths_down, 1U);

  world.network.heal();
  count_data_frames();
  expect_message(b, received, 64 * kMebibyte);
  EXPECT_GT(data_frames.at(GetParam()), data_frames.at(1 - GetParam()) / 3);
  EXPECT_LE(a.counters().retransmits, a.endpoint->options().settings.flight_frames);
}

// As a kernel holds frames until ARP answers, which makes the mended rail look very slow.
TEST_P(SimCutRail, ItIsUsedAgainThoughItsProbesWereHeldUp) {
  world.network.conditions.gbit_per_s = 0.2;
  transfer(a, b, kMebibyte);
  const std::uint64_t received = receive(b, 48 * kMebibyte);
  send(a, b, 48 * kMebibyte);
  world.network.rails[GetParam()].cut = true;
  world.run_for(200ms);
  ASSERT_EQ(a.counters().paths_down, 1U);

  world.network.heal();
  std::vector<Packet> held;
  world.network.tap = [&](const Packet& packet) {
    if (packet.rail() == GetParam() && packet.from.ip.back() == 1) {
      held.push_back(packet);
    }
    return packet.rail() != GetParam();
  };
  world.run_for(600ms);
  world.network.tap = {};
  Time arrival = world.now();
  for (const Packet& packet : held) {
    world.network.deliver(packet, arrival += 1ms);
  }
  world.run_for(400ms);
  count_data_frames();
  expect_message(b, received, 48 * kMebibyte);
  EXPECT_GT(data_frames.at(GetParam()), data_frames.at(1 - GetParam()) / 3);
}

TEST_P(SimCutRail, AnIdleConnectionOutlivesItAndClosesPromptly) {
  transfer(a, b, 8);
  world.network.rails[GetParam()].cut = true;
  world.run_for(60s);
  EXPECT_LT(transfer(a, b, 8), 5ms);
  EXPECT_LT(transfer(b, a, kMebibyte), 5ms);
  EXPECT_EQ(await(a, close(a), 100us).status, Status::ok);
  EXPECT_EQ(b.counters().connections_opened, 1U);
  EXPECT_EQ(b.counters().connections_ended, 1U);
}

TEST_P(SimCutRail, APortThatStopsTakingFramesIsLeftToo) {
  transfer(a, b, kMebibyte);
  a.links[GetParam()]->blocked_until = world.now() + 10ms;
  EXPECT_LT(transfer(a, b, 8 * kMebibyte), 1ms);
  world.run_for(10ms);
}

TEST_P(SimCutRail, InOneDirectionOnly) {
  transfer(a, b, kMebibyte);
  world.network.tap = [&](const Packet& packet) {
    return packet.rail() != GetParam() || packet.from.ip.back() == 1;
  };
  EXPECT_LT(transfer(a, b, 8 * kMebibyte), 1ms);
  EXPECT_LT(transfer(b, a, 8 * kMebibyte), 1ms);
}

INSTANTIATE_TEST_SUITE_P(, SimCutRail, testing::Values(0, 1));

TEST_F(SimRails, AFrameIsNotResentOnADeadPathWhileTheOtherPortIsStalled) {
  world.network.rails[0].extra_delay = 2us;
  for (Duration delay = 100us; delay < 200us; delay += 5us) {
    world.network.heal();
    transfer(a, b, 4 * kMebibyte);
    transfer(a, b, 100);
    const std::uint64_t bulk = receive(lone_receiver, 4 * kMebibyte);
    send(a, lone_receiver, 4 * kMebibyte);
    world.run_for(30us);
    world.network.rails[1].cut = true;
    const std::uint64_t sent = send(a, b, 100);
    receive(b, 100);
    world.run_for(delay);
    a.link.blocked_until = world.now() + 30us;
    ASSERT_EQ(await(a, sent, 10ms).status, Status::ok);
    await(lone_receiver, bulk);
  }
}

TEST_F(SimRails, ALongRailTakesOver) {
  world.network.rails[1].extra_delay = 150ms;
  transfer(a, b, 8);
  world.network.rails[0].cut = true;
  EXPECT_LT(transfer(a, b, 100'000), 3s);
}

TEST_F(SimRails, ANarrowRailTakesOver) {
  world.network.rails[1].largest_frame = 1200;
  transfer(a, b, kMebibyte);
  EXPECT_EQ(a.counters().mtu_reductions, 0U);
  world.network.rails[0].cut = true;
  EXPECT_LT(transfer(a, b, kMebibyte), 100ms);
}

TEST_F(SimRails, ARestartIsNoticedByAnyRail) {
  transfer(a, lone_receiver, 8);
  transfer(a, b, kMebibyte);
  world.network.rails[0].cut = true;
  restart(b);
  EXPECT_EQ(await(a, send(a, b, 8), 1ms).status, Status::peer_reset);
}

TEST_F(SimRails, AStrangerAtAListedAddressCannotResetTheConnection) {
  Node& stranger = world.add_node(small_options(), 1472, 2);
  world.network.tap = [&](Packet& packet) {
    if (packet.rail() == 1) {
      Address& b_side = packet.from.ip.back() == 1 ? packet.to : packet.from;
      b_side.ip.back() = &b_side == &packet.to ? stranger.address().ip.back() : 2;
    }
    return true;
  };
  transfer(a, b, kMebibyte);
  EXPECT_GT(stranger.counters().dropped_no_connection, 0U);
  EXPECT_EQ(a.counters().connections_ended, 0U);
}

TEST_F(SimRails, CallingAPeersOtherAddressHarmsNoConnectionButCanFollowARestart) {
  const Address other{b.links[1]->shape().address.ip, kDefaultPort};
  transfer(lone_sender, b, 8);
  lone_sender.endpoint->connect(other);
  world.run_for(20s);
  transfer(lone_sender, b, 8);
  EXPECT_EQ(b.counters().connections_ended, 0U);
  restart(lone_sender);
  const Send message{lone_sender.endpoint->connect(other).peer, 1, {}, 1000};
  lone_sender.endpoint->send({&message, 1});
  EXPECT_EQ(await(lone_sender, 1000, 10ms).status, Status::ok);
}

TEST_F(SimRails, AStalledPeerCostsNoPathAndNoResend) {
  const std::uint64_t received = receive(b, 16 * kMebibyte);
  send(a, b, 16 * kMebibyte);
  world.run_for(300us);
  b.stopped_until = world.now() + 5ms;
  expect_message(b, received, 16 * kMebibyte);
  EXPECT_EQ(a.counters().paths_down + a.counters().retransmits, 0U);
}

TEST_F(SimRails, APeerWithOneRailOrWithoutTheFeatureIsServed) {
  count_data_frames();
  transfer(a, lone_receiver, 4 * kMebibyte);
  EXPECT_GT(data_frames[1], 1000);
  transport::Options options = small_options();
  options.features = 0;
  restart(b, options);
  count_data_frames();
  transfer(a, b, kMebibyte);
  transfer(b, a, kMebibyte);
  EXPECT_EQ(data_frames[1], 0);
  EXPECT_EQ(a.counters().dropped_malformed + b.counters().dropped_malformed, 0U);
}

using SimSourcePorts = Pair;

TEST_F(SimSourcePorts, AConnectionSpreadsOverThemAndLeavesABadOne) {
  transport::Options options = small_options();
  options.settings.source_ports = 4;
  restart(a, options);
  std::map<std::uint16_t, int> frames;
  std::uint16_t black_hole = 0;
  world.network.tap = [&](const Packet& packet) {
    EXPECT_EQ(packet.to.port, kDefaultPort);
    frames[packet.from.port] += is_data(packet) ? 1 : 0;
    return packet.from.port != black_hole || packet.from.ip.back() != 1;
  };
  const Duration clean = transfer(a, b, 16 * kMebibyte);
  ASSERT_EQ(frames.size(), 4U);
  for (const auto& [port, count] : std::map(frames)) {
    EXPECT_GT(count, 1000) << port;
    black_hole = port;
    EXPECT_LT(transfer(a, b, 16 * kMebibyte), clean * 12 / 10) << port;
  }
}

TEST(RailPairs, EachRailMeetsItsOwnSubnet) {
  const auto rail = [](const char* ip, Carrier carrier = Carrier::udp) {
    return transport::Rail{{Address::parse(ip).ip}, carrier};
  };
  const std::array ours{rail("10.1.0.1"), rail("10.2.0.1"), rail("2001:db8::1"),
                        rail("10.3.0.1", Carrier::verbs)};
  const std::array theirs{rail("10.2.0.2"), rail("10.3.0.2"), rail("10.1.0.2")};
  EXPECT_EQ(transport::nearest_rail(ours, Address::parse("10.2.0.2")), 1);
  EXPECT_EQ(transport::nearest_rail(theirs, Address::parse("2001:db8::2")), std::nullopt);
  const transport::RailPairs pairs = transport::pair_rails(
      {.to = Address::parse("10.2.0.2"), .rail = 1}, ours, transport::list_rails(theirs));
  ASSERT_EQ(pairs.count, 3U);
  EXPECT_EQ(pairs.routes[1], (Route{.to = Address::parse("10.1.0.2"), .rail = 0}));
  EXPECT_EQ(pairs.routes[2], (Route{.to = Address::parse("10.3.0.2"), .rail = 1}));
}

}  // namespace
}  // namespace tern::sim
