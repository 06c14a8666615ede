#include <algorithm>
#include <map>
#include <set>

#include "sim/pair.hpp"

namespace tern::sim {
namespace {

transport::Options with_keys(const wire::RootKeys* keys, unsigned epoch_bits = 23) {
  transport::Options options = small_options();
  options.keys = keys;
  options.epoch_bits = epoch_bits;
  return options;
}

/// Has the secret, and follows docs/protocol.md to open each frame that it is shown.
class Insider {
 public:
  explicit Insider(unsigned epoch_bits) : epoch_bits_(epoch_bits) {}

  void see(const Packet& packet) {
    const wire::Header header = header_of(packet);
    if (header.type == wire::FrameType::hello || header.type == wire::FrameType::welcome) {
      const wire::Offer offer = wire::read_offer(body_of(packet)).value_or(wire::Offer{});
      const std::uint64_t id = offer.greeting.connection;
      ends_[id] = {offer.proof.value_or(wire::Proof{}).nonce, header.sequence};
      if (header.type == wire::FrameType::welcome) {
        labels_[wire::label(header.connection, id)] = {id, header.connection};
        labels_[wire::label(id, header.connection)] = {header.connection, id};
      }
    } else if (!wire::is_handshake(header.type) && header.type != wire::FrameType::reset) {
      open(header, std::span(packet.bytes).subspan(sizeof header));
    }
  }

  std::set<wire::FrameKey> keys;
  std::set<std::pair<wire::FrameKey, wire::Cipher::Iv>> used;

 private:
  void open(const wire::Header& header, mem::Bytes sealed) {
    const auto [sender, receiver] = labels_.at(header.connection);
    const std::uint64_t index = header.counter - ends_.at(sender).first;
    const wire::FrameKey key = keys_of_secret()->frame_key(
        ends_.at(sender).nonce, ends_.at(receiver).nonce, index >> epoch_bits_);
    wire::Cipher::Iv iv{};
    mem::store(iv.data(), index);
    wire::Cipher cipher;
    cipher.set_key(key);
    test::Buffer plain(sealed.size());
    EXPECT_TRUE(cipher.decrypt(iv, mem::bytes_of(header), sealed, plain.data()));
    EXPECT_TRUE(used.emplace(key, iv).second);
    keys.insert(key);
  }

  struct End {
    wire::Nonce nonce;
    std::uint32_t first;
  };

  unsigned epoch_bits_;
  std::map<std::uint64_t, End> ends_;
  std::map<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> labels_;
};

class SimSecret : public Pair {
 protected:
  explicit SimSecret(std::size_t rails = 1) : Pair(1472, rails) {
    restart(a, with_keys(keys_of_secret()));
    restart(b, with_keys(keys_of_secret()));
    world.network.tap = [this](const Packet& packet) { return seen.push_back(packet), true; };
  }

  /// Those that were sent so far and that `which` picks.
  [[nodiscard]] std::vector<Packet> sent(const std::function<bool(const Packet&)>& which) const {
    std::vector<Packet> picked;
    std::ranges::copy_if(seen, std::back_inserter(picked), which);
    return picked;
  }

  void replay(const std::vector<Packet>& packets) {
    for (const Packet& packet : packets) {
      world.network.deliver(packet, world.now());
    }
    world.run_for(1ms);
  }

  std::vector<Packet> seen;
};

TEST_F(SimSecret, AWrongOrMissingSecretIsNamedAndNoDataIsSent) {
  const std::vector<std::tuple<const wire::RootKeys*, const wire::RootKeys*, std::string>> cases{
      {keys_of_secret(), keys_of_secret(true), "(it has another, or a NAT is in between)"},
      {keys_of_secret(), nullptr, "(it has none)"},
      {nullptr, keys_of_secret(), "(this worker has none)"}};
  for (const auto& [callers, callees, cause] : cases) {
    restart(a, with_keys(callers));
    restart(b, with_keys(callees));
    const Completion failed = await(a, send(a, b, 8), 1s);
    EXPECT_EQ(failed.status, Status::secret_mismatch);
    EXPECT_TRUE(a.endpoint->explain(failed.status, failed.peer).ends_with(cause));
    EXPECT_EQ(a.counters().connections_opened + b.counters().connections_opened, 0U);
  }
  EXPECT_TRUE(sent(is_data).empty());
}

TEST_F(SimSecret, TakingTheSecretOutOfAHandshakeOpensNothing) {
  for (const bool callee_has_one : {true, false}) {
    restart(b, with_keys(callee_has_one ? keys_of_secret() : nullptr));
    world.network.tap = [](Packet& packet) {
      auto greeting = mem::load<wire::Greeting>(body_of(packet).data());
      greeting.features &= ~wire::kFeatureSecret;
      rewrite(packet, header_of(packet), record(greeting));
      return true;
    };
    EXPECT_EQ(await(a, send(a, b, 8), 1s).status, Status::secret_mismatch);
    EXPECT_EQ(a.counters().connections_opened + b.counters().connections_opened, 0U);
  }
}

TEST_F(SimSecret, AnEchoIsNoPeer) {
  world.network.tap = [](Packet& packet) { return std::swap(packet.from, packet.to), true; };
  EXPECT_EQ(await(a, send(a, b, 8), 1s).status, Status::secret_mismatch);
  EXPECT_EQ(a.counters().connections_opened, 0U);
}

TEST_F(SimSecret, ARelayCannotPassOneWorkerOffAsAnother) {
  Node& c = world.add_node(with_keys(keys_of_secret()));
  transfer(c, b, 8);
  const auto exchange = [](const Node& one, const Node& other) {
    return [one = one.address(), other = other.address()](Packet& packet) {
      packet.from = packet.from == one ? other : packet.from == other ? one : packet.from;
      packet.to = packet.to == one ? other : packet.to == other ? one : packet.to;
      return true;
    };
  };
  for (const Node* replaced : {&a, &b}) {
    world.network.tap = exchange(*replaced, c);
    EXPECT_EQ(await(a, send(a, b, 8), 1s).status, Status::secret_mismatch);
  }
  EXPECT_EQ(b.counters().connections_opened + c.counters().connections_opened, 2U);
  EXPECT_EQ(b.counters().connections_ended + c.counters().connections_ended, 0U);
}

TEST_F(SimSecret, AForgedRefusalDoesNotStopAHandshake) {
  world.network.tap = [this](const Packet& packet) {
    if (header_of(packet).type == wire::FrameType::hello) {
      Packet refusal{packet.to, packet.from, {}};
      rewrite(refusal,
              {.type = wire::FrameType::refuse,
               .connection = mem::load<wire::Greeting>(body_of(packet).data()).connection},
              record(wire::Greeting{.refusal = wire::Refusal::secret}));
      world.network.deliver(refusal, world.now());
    }
    return true;
  };
  transfer(a, b, 8);
  world.run_for(1s);
  EXPECT_GT(a.counters().dropped_unauthentic, 0U);
  EXPECT_EQ(a.counters().connections_ended, 0U);
}

TEST_F(SimSecret, NoPartOfAMessageIsOnTheWire) {
  for (const std::size_t size : {32U, 5000U, 100'000U}) {
    transfer(a, b, size);
  }
  std::set<std::uint64_t> words;
  const test::Buffer message = test::pattern(100'000, 1);
  for (std::size_t at = 0; at < message.size(); at += 8) {
    words.insert(mem::load<std::uint64_t>(&message[at]));
  }
  ASSERT_GT(seen.size(), 70U);
  for (const Packet& packet : seen) {
    for (std::size_t at = 0; at + 8 <= packet.bytes.size(); ++at) {
      ASSERT_FALSE(words.contains(mem::load<std::uint64_t>(&packet.bytes[at])));
    }
  }
}

TEST_F(SimSecret, AFrameWithAnyBitChangedHasNoEffect) {
  transfer(a, b, 8);
  world.run_for(1ms);
  seen.clear();
  drop_next(1, [&](const Packet& packet) { return seen.push_back(packet), true; });
  const std::uint64_t received = receive(b, 32);
  send(a, b, 32);
  world.run_for(1us);
  a.stopped_until = world.now() + 10ms;
  const Packet genuine = seen.at(0);
  std::vector<Packet> changed(8 * genuine.bytes.size(), genuine);
  for (std::size_t bit = 0; bit < changed.size(); ++bit) {
    changed[bit].bytes[bit / 8] ^= std::byte{1} << (bit % 8);
  }
  const Counters before = b.counters();
  replay(changed);
  EXPECT_EQ(b.counters().frames_received, before.frames_received + changed.size());
  EXPECT_EQ(b.counters().messages_received, before.messages_received);
  EXPECT_EQ(b.counters().acks_sent, before.acks_sent);
  replay({genuine});
  expect_message(b, received, 32);
  EXPECT_EQ(a.counters().retransmits + a.counters().connections_ended, 0U);
}

TEST_F(SimSecret, KnowingItsIdsDoesNotLetAStrangerIntoAConnection) {
  transfer(a, b, 8);
  const wire::Header of_a =
      header_of(sent([&](const Packet& packet) { return packet.from == a.address(); }).back());
  const wire::Header of_b = header_of(seen.back());
  std::vector<Packet> forged;
  for (const auto& [type, size] : {std::pair{wire::FrameType::data, 16U},
                                   {wire::FrameType::ack, 0U},
                                   {wire::FrameType::close, 1U},
                                   {wire::FrameType::reset, 0U}}) {
    for (const std::uint8_t flags : {std::uint8_t{0}, wire::kSealed}) {
      wire::Header header = of_a;
      header.type = type;
      header.flags = flags;
      header.counter += 100;
      header.connection = type == wire::FrameType::reset ? of_b.connection : of_a.connection;
      rewrite(forged.emplace_back(a.address(), b.address()), header,
              test::Buffer(size + (flags != 0 ? wire::kSealingCost : 0)));
    }
  }
  replay(forged);
  EXPECT_EQ(b.counters().dropped_unauthentic, forged.size());
  transfer(a, b, 8);
  EXPECT_EQ(b.counters().connections_opened, 1U);
}

TEST_F(SimSecret, ReplaysAreDroppedWhetherBusyIdleOrRestarted) {
  transfer(a, b, 20'000);
  const std::vector<Packet> all = sent([&](const Packet& each) { return each.to == b.address(); });
  const std::vector<Packet> data =
      sent([&](const Packet& each) { return each.to == b.address() && is_data(each); });
  for (const Duration wait : {1ms, 1000ms}) {
    world.run_for(wait);
    const Counters before = b.counters();
    replay(data);
    EXPECT_EQ(b.counters().dropped_replayed, before.dropped_replayed + data.size());
    EXPECT_EQ(b.counters().frames_sent, before.frames_sent);
  }
  World::kill(a);
  restart(b, with_keys(keys_of_secret()));
  replay(all);
  EXPECT_EQ(b.counters().connections_opened + b.counters().messages_unexpected, 0U);
}

TEST_F(SimSecret, AnIdlePeerKeepsNoExpandedKey) {
  for (int round = 0; round < 2; ++round) {
    transfer(a, b, 8);
    EXPECT_GT(b.endpoint->objects_in_use(), 0U);
    world.run_for(200ms);
    EXPECT_EQ(a.endpoint->objects_in_use() + b.endpoint->objects_in_use(), 0U);
  }
  world.run_for(60s);
  EXPECT_EQ(a.counters().connections_ended + b.counters().dropped_replayed, 0U);
}

TEST_F(SimSecret, ARestartedPeerResetsTheConnectionAtOnce) {
  transfer(a, b, 8);
  restart(b, with_keys(keys_of_secret()));
  EXPECT_EQ(await(a, send(a, b, 8), 1ms).status, Status::peer_reset);
  transfer(a, b, 8);
}

struct SimSecretOnRails : SimSecret {
  SimSecretOnRails() : SimSecret(2) {}
};

TEST_F(SimSecretOnRails, NoNonceRepeatsAcrossResendsPiecesRollsAndRestarts) {
  constexpr unsigned kEpochBits = 7;
  Insider insider(kEpochBits);
  world.network.tap = [&](const Packet& packet) { return insider.see(packet), true; };
  world.network.conditions = {.loss = 0.05, .duplicate = 0.05, .reorder = 0.2};
  transport::Options options = with_keys(keys_of_secret(), kEpochBits);
  // Every connection counts from the same number, and wraps.
  options.first_number = UINT32_MAX - 100;
  for (int life = 0; life < 3; ++life) {
    restart(a, options);
    restart(b, options);
    world.network.rails[0].largest_frame = SIZE_MAX;
    transfer(a, b, kMebibyte);
    world.network.rails[0].largest_frame = 1200;
    transfer(b, a, kMebibyte);
    world.run_for(300ms);
    EXPECT_GT(a.counters().retransmits * a.counters().paths_up * a.counters().keys_rolled, 0U);
    EXPECT_EQ(a.counters().dropped_unauthentic + b.counters().dropped_unauthentic, 0U);
  }
  EXPECT_GE(insider.keys.size() << kEpochBits, insider.used.size());
  EXPECT_GT(insider.used.size(), 4000U);
}

}  // namespace
}  // namespace tern::sim
