#include "sim/pair.hpp"

namespace tern::sim {
namespace {

using wire::FrameType;
using wire::RecordType;

class SimBadFrames : public Pair {
 protected:
  // Connects, and keeps a's latest data frame as a model.
  void record_a_frame() {
    world.network.tap = [this](const Packet& packet) {
      if (packet.from == a.address() && header_of(packet).type == FrameType::data) {
        model = packet;
      }
      return true;
    };
    transfer(a, b, 8);
    transfer(a, b, 8);
    world.run_for(1ms);
    world.network.tap = {};
  }

  [[nodiscard]] Packet with_header(const std::function<void(wire::Header&)>& change) const {
    Packet packet = model;
    wire::Header header = header_of(model);
    change(header);
    rewrite(packet, header, body_of(model));
    return packet;
  }

  void deliver(const Packet& packet, std::size_t copies = 1) {
    for (std::size_t i = 0; i < copies; ++i) {
      world.network.deliver(packet, world.now());
    }
    world.run_for(1ms);
  }

  Packet model;
};

TEST_F(SimBadFrames, EveryKindIsCountedAndLeavesThePoolWhole) {
  record_a_frame();
  Packet cut = model;
  cut.bytes.resize(20);
  Packet shortened = model;
  shortened.bytes.pop_back();
  Packet flipped = model;
  flipped.bytes[40] ^= std::byte{1};
  Packet misaddressed = model;
  ++misaddressed.to.port;
  using Header = wire::Header;
  const std::vector<std::pair<Packet, std::uint64_t Counters::*>> cases{
      {cut, &Counters::dropped_malformed},
      {shortened, &Counters::dropped_malformed},
      {with_header([](Header& h) { h.type = FrameType{9}; }), &Counters::dropped_malformed},
      {with_header([](Header& h) { h.type = FrameType::hello; }), &Counters::dropped_malformed},
      {with_header([](Header& h) { h.type = FrameType::close; }), &Counters::dropped_malformed},
      {with_header([](Header& h) { h.flags = 0x80; }), &Counters::dropped_malformed},
      {flipped, &Counters::dropped_bad_crc},
      {with_header([](Header& h) { h.version = 2; }), &Counters::dropped_bad_version},
      {with_header([](Header& h) { h.connection ^= 1ULL << 40U; }),
       &Counters::dropped_no_connection},
      {model, &Counters::dropped_duplicate},
      {with_header([](Header& h) { h.sequence += 5000; }), &Counters::dropped_out_of_window},
      {misaddressed, &Counters::link_dropped_no_worker},
  };
  const std::size_t ten_pools = 10 * World::kMbufs;
  for (const auto& [packet, counter] : cases) {
    const std::uint64_t before = b.counters().*counter;
    deliver(packet, ten_pools);
    EXPECT_EQ(b.counters().*counter, before + ten_pools);
    EXPECT_EQ(World::mbufs_in_use(), 0U);
    EXPECT_EQ(b.endpoint->objects_in_use(), 0U);
  }
  transfer(a, b, 100'000);
  EXPECT_EQ(b.counters().connections_opened, 1U);
}

TEST_F(SimBadFrames, DuplicatesAndFramesPastTheWindowAreAckedAgain) {
  record_a_frame();
  for (const Packet& packet : {model, with_header([](wire::Header& h) { h.sequence += 5000; })}) {
    const std::uint64_t acks = b.counters().acks_sent;
    deliver(packet);
    EXPECT_EQ(b.counters().acks_sent, acks + 1);
  }
}

TEST_F(SimBadFrames, InvalidRecordsEndOnlyTheirOwnConnection) {
  Node& bystander = world.add_node();
  const auto bare = [](RecordType type, std::uint32_t word, std::size_t payload = 0) {
    return record(wire::header_for<wire::BareRecord>(type, word, payload), payload);
  };
  const std::vector<std::function<test::Buffer(std::uint32_t order)>> cases{
      [](std::uint32_t) { return test::Buffer(3); },
      [&](std::uint32_t) { return bare(RecordType{0}, 0); },
      [&](std::uint32_t) { return bare(RecordType{99}, 0); },
      [&](std::uint32_t order) { return bare(RecordType::message, order); },
      [](std::uint32_t order) {
        return record(wire::RecordHeader{RecordType::message, 0, 99, order}, 8);
      },
      [&](std::uint32_t order) { return bare(RecordType::message, order - 1, 8); },
      [&](std::uint32_t order) { return bare(RecordType::part, order, 8); },
      [&](std::uint32_t order) { return bare(RecordType::abort, order); },
      [&](std::uint32_t order) { return bare(RecordType::tagged, order, 40); },
      [&](std::uint32_t order) { return bare(RecordType::get, order, 32); },
      [&](std::uint32_t order) { return bare(RecordType::stream_end, order, 1); },
      [&](std::uint32_t) { return bare(RecordType::pull, 0, 16); },
      [&](std::uint32_t) { return bare(RecordType::credit_return, UINT32_MAX); },
      [&](std::uint32_t) { return bare(RecordType::credit_grant, UINT32_MAX); },
  };
  for (const auto& make : cases) {
    record_a_frame();
    const std::uint64_t waiting = receive(a, 8, 2, connect(a, b));
    const std::uint64_t malformed = b.counters().dropped_malformed;
    Packet packet = with_header([](wire::Header& h) { ++h.sequence; });
    rewrite(packet, header_of(packet),
            make(mem::load<wire::RecordHeader>(body_of(model).data()).word + 1));
    deliver(packet);
    EXPECT_EQ(b.counters().dropped_malformed, malformed + 1);
    EXPECT_EQ(await(a, waiting, 1ms).status, Status::protocol_error);
    transfer(bystander, b, 8);
  }
  EXPECT_EQ(bystander.counters().connections_opened, 1U);
}

TEST_F(SimBadFrames, AFragmentCannotWritePastTheBuffer) {
  world.network.tap = [](Packet& packet) {
    if (test::Buffer body = body_of(packet);
        header_of(packet).type == FrameType::data &&
        body[0] == static_cast<std::byte>(RecordType::fragment)) {
      mem::store(&body[offsetof(wire::FragmentRecord, offset)], std::uint64_t{99'000});
      rewrite(packet, header_of(packet), body);
    }
    return true;
  };
  send(a, b, 100'000);
  const std::uint64_t received = receive(b, 100'000);
  EXPECT_EQ(status_of(b, received), Status::protocol_error);
  EXPECT_TRUE(buffers[received] == test::Buffer(100'000));
}

}  // namespace
}  // namespace tern::sim
