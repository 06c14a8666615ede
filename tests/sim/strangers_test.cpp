// Senders that are not peers, and peers that lie.
#include <map>
#include <utility>

#include "pmd_glue/ip.hpp"
#include "sim/liar.hpp"
#include "sim/pair.hpp"

namespace tern::sim {
namespace {

Address nobody(std::size_t number) {
  return Address::from_ipv4(rte_cpu_to_be_32(0x0a050000 + static_cast<std::uint32_t>(number % 200)),
                            static_cast<std::uint16_t>(1 + (number / 200)));
}

/// The parameter says whether the workers have a secret.
class SimFlood : public Pair, public testing::WithParamInterface<bool> {
 protected:
  SimFlood() {
    options.keys = GetParam() ? keys_of_secret() : nullptr;
    restart(a, options);
    restart(b, options);
  }

  /// Every frame that a real caller sends, and the shortest that might draw an answer.
  std::vector<Packet> ammunition() {
    std::vector<Packet> frames;
    world.network.tap = [&](const Packet& packet) {
      if (packet.to == b.address()) {
        frames.push_back(packet);
      }
      return true;
    };
    transfer(a, b, 8);
    await(a, close(a, connect(a, b)));
    world.network.tap = {};
    for (const auto type : {wire::FrameType::hello, wire::FrameType::ack, wire::FrameType::probe}) {
      for (const std::size_t size : {0UL, 12UL, sizeof(wire::Greeting)}) {
        for (const std::uint8_t flags : {std::uint8_t{0}, wire::kSealed}) {
          rewrite(frames.emplace_back(a.address(), b.address()), {.type = type, .flags = flags},
                  test::Buffer(size));
        }
      }
    }
    return frames;
  }

  transport::Options options = small_options();
};

INSTANTIATE_TEST_SUITE_P(, SimFlood, testing::Bool());

TEST_P(SimFlood, CostsNoMemoryDrawsNoMoreThanItSentAndLocksNobodyOut) {
  constexpr std::size_t kStrangers = 100'000;
  const std::vector<Packet> frames = ammunition();
  std::map<std::pair<link::Ip, std::uint16_t>, std::size_t> owed;
  std::size_t answers = 0;
  world.network.tap = [&](const Packet& packet) {
    if (const auto found = owed.find({packet.to.ip, packet.to.port}); found != owed.end()) {
      EXPECT_LE(packet.bytes.size(), std::exchange(found->second, 0));
      ++answers;
    }
    return true;
  };
  for (std::size_t i = 0; i < kStrangers; ++i) {
    Packet packet = frames[i % 2 == 0 ? 0 : i / 2 % frames.size()];
    packet.from = nobody(i);
    owed[{packet.from.ip, packet.from.port}] = packet.bytes.size();
    world.network.deliver(std::move(packet), world.now() + (i * 20ns));
  }
  world.run_for(1ms);
  EXPECT_EQ(b.endpoint->objects_in_use(), 0U);
  EXPECT_LT(transfer(world.add_node(options), b, 100'000), 200us);
  world.run_for(60s);
  EXPECT_GT(answers, kStrangers / 2);
  EXPECT_EQ(b.counters().connections_opened, 2U);
  EXPECT_FALSE(b.endpoint->peer_table().find(nobody(0)));
}

class SimOutsider : public Pair {
 protected:
  void send_as_a(const wire::Header& header, const test::Buffer& body = {}) {
    Packet packet{a.address(), b.address(), {}};
    rewrite(packet, header, body);
    world.network.deliver(std::move(packet), world.now());
    world.run_for(10us);
  }
};

TEST_F(SimOutsider, WithAllButTheIdCannotInjectAcknowledgeResetOrClose) {
  wire::Header of_a;
  wire::Header of_b;
  bool passes = true;
  world.network.tap = [&](const Packet& packet) {
    if (is_data(packet)) {
      (packet.from == a.address() ? of_a : of_b) = header_of(packet);
    }
    return passes;
  };
  transfer(a, b, 8);
  passes = false;
  send(a, b, 8);
  const std::uint64_t unconfirmed = send(b, a, 8);
  world.run_for(10us);
  b.completions.clear();
  const auto attack = [&](std::uint64_t wrong_bits) {
    wire::Header header = of_a;
    header.connection ^= wrong_bits;
    header.ack = of_b.sequence + 1;
    header.echo = of_b.counter;
    send_as_a(header,
              record(wire::header_for<wire::BareRecord>(wire::RecordType::credit_grant, 1)));
    header.type = wire::FrameType::ack;
    send_as_a(header);
    header.type = wire::FrameType::close;
    send_as_a(header, test::Buffer(1));
    send_as_a({.type = wire::FrameType::reset, .connection = of_b.connection ^ wrong_bits});
  };
  for (unsigned bit = 0; bit < 64; ++bit) {
    attack(std::uint64_t{1} << bit);
  }
  EXPECT_EQ(b.counters().dropped_no_connection, 4U * 64);
  EXPECT_TRUE(b.completions.empty());
  EXPECT_EQ(b.counters().connections_ended, 0U);
  // The id was all that was missing.
  attack(0);
  EXPECT_EQ(await(b, unconfirmed, 1us).status, Status::ok);
  EXPECT_EQ(b.counters().connections_ended, 1U);
}

TEST_F(SimOutsider, CannotEndAConnectionWithAHelloInThePeersName) {
  transfer(a, b, 8);
  send_as_a({.type = wire::FrameType::hello}, record(wire::Greeting{.lowest_version = 1,
                                                                    .highest_version = 1,
                                                                    .connection = 7,
                                                                    .max_frame = 1472,
                                                                    .window_frames = 1,
                                                                    .queue_frames = 1}));
  transfer(b, a, 8);
  EXPECT_EQ(b.counters().connections_ended, 0U);
}

/// `b` has a liar for a peer, and a transfer from `a` under way.
class SimLiar : public Pair {
 protected:
  static constexpr std::size_t kSize = 3000;

  SimLiar() {
    liar.connect();
    world.run_for(100us);
    EXPECT_TRUE(liar.is_connected());
    send(a, b, 16 * kMebibyte, 2);
    honest_ = receive(b, 16 * kMebibyte, 2);
  }

  /// Announces kSize bytes, and sends these fragments. Returns the receive.
  std::uint64_t send_fragments(std::initializer_list<std::pair<std::size_t, std::size_t>> pieces) {
    const std::uint64_t received = receive(b, kSize);
    liar.send(record(wire::EnvelopeRecord{
        wire::header_for<wire::EnvelopeRecord>(wire::RecordType::tagged, 0, 0, wire::kAnnounced), 1,
        0, 1, kSize}));
    EXPECT_TRUE(world.run_until([&] { return !liar.tickets.empty(); }, 10ms));
    for (const auto& [offset, size] : pieces) {
      liar.send(record(wire::FragmentRecord{wire::header_for<wire::FragmentRecord>(
                                                wire::RecordType::fragment, 0, size),
                                            liar.tickets.at(0), offset},
                       size));
    }
    return received;
  }

  void expect_only_the_liar_lost() {
    expect_message(b, honest_, 16 * kMebibyte, 2);
    EXPECT_FALSE(liar.is_connected());
    EXPECT_EQ(b.counters().connections_ended, 1U);
    EXPECT_EQ(a.counters().connections_ended, 0U);
  }

  Liar liar{world, nobody(1), b.address()};

 private:
  std::uint64_t honest_ = 0;
};

TEST_F(SimLiar, IsBelievedWhileItKeepsTheRules) {
  EXPECT_EQ(status_of(b, send_fragments({{2000, 1000}, {0, 1000}, {1000, 1000}})), Status::ok);
  EXPECT_TRUE(liar.is_connected());
}

TEST_F(SimLiar, OverlapsFragments) {
  EXPECT_EQ(status_of(b, send_fragments({{0, 1000}, {500, 1000}, {2000, 1000}})),
            Status::protocol_error);
  expect_only_the_liar_lost();
}

TEST_F(SimLiar, SendsAFragmentPastTheEnd) {
  EXPECT_EQ(status_of(b, send_fragments({{2001, 1000}})), Status::protocol_error);
  expect_only_the_liar_lost();
}

TEST_F(SimLiar, SendsAFragmentWhoseOffsetWraps) {
  EXPECT_EQ(status_of(b, send_fragments({{SIZE_MAX - 10, 1000}})), Status::protocol_error);
  expect_only_the_liar_lost();
}

TEST_F(SimLiar, AcknowledgesAFrameNeverSent) {
  wire::Header header = liar.next_header(wire::FrameType::ack);
  ++header.ack;
  liar.send(header, {});
  expect_only_the_liar_lost();
}

TEST_F(SimLiar, ListsARangeNeverSent) {
  liar.send(liar.next_header(wire::FrameType::ack), record(wire::AckRange{5, 9}));
  expect_only_the_liar_lost();
}

TEST_F(SimLiar, EchoesACounterNeverSent) {
  wire::Header header = liar.next_header(wire::FrameType::ack);
  header.echo += 1000;
  liar.send(header, {});
  expect_only_the_liar_lost();
}

TEST_F(SimLiar, IgnoresItsCredit) {
  const std::uint64_t budget = small_options().settings.eager_budget;
  for (std::uint32_t order = 0; order < 2 * budget / 1400; ++order) {
    liar.send(record(
        wire::MessageRecord{
            wire::header_for<wire::MessageRecord>(wire::RecordType::message, order, 1400), 9},
        1400));
  }
  expect_only_the_liar_lost();
  EXPECT_LE(b.counters().eager_bytes_held, budget);
  transfer(a, b, 20'000);
}

}  // namespace
}  // namespace tern::sim
