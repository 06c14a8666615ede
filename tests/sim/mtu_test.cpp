// Jumbo frames over paths that turn out narrower.
#include "proto/transport/reassembly.hpp"
#include "sim/pair.hpp"

namespace tern::sim {
namespace {

class SimMtu : public Pair {
 protected:
  SimMtu() : Pair(8972) {}

  std::size_t largest_data_frame() {
    std::size_t largest = 0;
    world.network.tap = [&](const Packet& packet) {
      largest = std::max(largest, is_data(packet) ? packet.bytes.size() : 0);
      return true;
    };
    transfer(a, b, kMebibyte);
    world.network.tap = {};
    return largest;
  }
};

TEST_F(SimMtu, AWidePathIsNeverProbed) {
  EXPECT_EQ(largest_data_frame(), 8972U);
  EXPECT_EQ(a.counters().path_probes, 0U);
}

TEST_F(SimMtu, TrafficFlowsAtTheSizeOfASilentHop) {
  world.network.rails[0].largest_frame = 1472;
  EXPECT_LT(transfer(a, b, 4 * kMebibyte), 10ms);
  EXPECT_LT(transfer(b, a, 5000), 10ms);
  world.run_for(60s);
  const std::uint64_t resent = a.counters().retransmits;
  EXPECT_EQ(largest_data_frame(), 1472U);
  EXPECT_EQ(a.counters().retransmits, resent);
  EXPECT_EQ(a.counters().mtu_reductions, 1U);
  EXPECT_EQ(a.counters().connections_ended + b.counters().connections_ended, 0U);
}

TEST_F(SimMtu, APathThatNarrowsInMidTransferUnderLossAndWidensAgain) {
  world.network.conditions = {.loss = 0.05, .duplicate = 0.05, .reorder = 0.05};
  const std::uint64_t received = receive(b, 16 * kMebibyte);
  send(a, b, 16 * kMebibyte);
  world.run_for(500us);
  world.network.rails[0].largest_frame = 4000;
  world.run_for(700us);
  world.network.rails[0].largest_frame = 1234;
  expect_message(b, received, 16 * kMebibyte);
  transfer(a, b, 16 * kMebibyte);
  EXPECT_NEAR(static_cast<double>(largest_data_frame()), 1224, 10);
  world.network.rails[0].largest_frame = SIZE_MAX;
  world.run_for(6s);
  transfer(a, b, 16 * kMebibyte);
  EXPECT_EQ(largest_data_frame(), 8972U);
}

TEST_F(SimMtu, AFrameIsSentInPiecesIfOnlyItsSizeIsLost) {
  world.network.tap = [](const Packet& packet) { return packet.bytes.size() / 1000 != 5; };
  EXPECT_LT(transfer(a, b, 5000), 10ms);
  EXPECT_EQ(a.counters().mtu_reductions, 0U);
}

TEST_F(SimMtu, RandomLossDoesNotShrinkFrames) {
  world.network.conditions.loss = 0.1;
  transfer(a, b, 64 * kMebibyte);
  EXPECT_GT(a.counters().path_probes, 0U);
  EXPECT_EQ(a.counters().mtu_reductions, 0U);
}

TEST_F(SimMtu, APeerWithoutTheFeatureIsSentNoProbeOrPiece) {
  transport::Options options = small_options();
  options.features = 0;
  restart(b, options);
  world.network.rails[0].largest_frame = 1472;
  receive(b, 5000);
  EXPECT_EQ(status_of(a, send(a, b, 5000)), Status::path_broken);
  EXPECT_EQ(b.counters().dropped_malformed, 0U);
}

TEST(Reassembly, PiecesJoinInAnyOrderAndBadOnesAreRefused) {
  transport::Reassembly table(3000);
  const test::Buffer body = test::pattern(2000, 1);
  const auto add = [&](std::uint16_t offset, std::size_t size, std::uint16_t total, Time now = 0s) {
    test::Buffer piece(sizeof(wire::PieceHeader) + size);
    mem::store(piece.data(), wire::PieceHeader{offset, total});
    std::ranges::copy(std::span(body).subspan(offset, std::min(size, body.size() - offset)),
                      piece.begin() + sizeof(wire::PieceHeader));
    const std::optional<mem::Bytes> whole = table.add({{}, piece}, now);
    return !whole ? "bad" : std::ranges::equal(*whole, body) ? "whole" : "partial";
  };
  EXPECT_STREQ(add(1920, 80, 2000), "partial");
  EXPECT_STREQ(add(1920, 81, 2000), "bad");
  EXPECT_STREQ(add(1, 960, 2000), "bad");
  EXPECT_STREQ(add(0, 960, 2965), "bad");
  EXPECT_STREQ(add(960, 0, 960), "bad");
  EXPECT_STREQ(add(0, 960, 2000), "partial");
  EXPECT_STREQ(add(0, 960, 2000), "partial");
  EXPECT_STREQ(add(960, 960, 2000), "whole");
  add(0, 960, 2000);
  add(960, 960, 2000);
  EXPECT_STREQ(add(1920, 80, 2000, 1min), "partial");
}

TEST(Reassembly, FramesThatHashAlikeDoNotEvictEachOther) {
  transport::Reassembly table(3000);
  test::Buffer piece(sizeof(wire::PieceHeader) + wire::kPieceBytes);
  for (const std::uint16_t offset : std::array<std::uint16_t, 2>{0, 960}) {
    mem::store(piece.data(), wire::PieceHeader{offset, 1920});
    for (std::uint64_t label = 1; label <= 8; ++label) {
      EXPECT_EQ(table.add({{.connection = label}, piece}, 1s).value_or(piece).size(), 2U * offset);
    }
  }
}

}  // namespace
}  // namespace tern::sim
