#include <gtest/gtest.h>
#include <isa-l/crc.h>

#include "proto/wire/frame.hpp"
#include "proto/wire/record.hpp"
#include "support/pattern.hpp"

namespace tern::wire {
namespace {

using test::from_hex;

test::Buffer example_frame() {
  const MessageRecord record{header_for<MessageRecord>(RecordType::message, 9, 2), 7};
  test::Buffer frame(kFrameOverhead + sizeof record + 2);
  encode(frame.data(),
         {.type = FrameType::data,
          .flags = kAckRequested,
          .ack_delay = 3,
          .connection = 0x1122334455000002,
          .sequence = 16,
          .ack = 32,
          .counter = 48,
          .echo = 64},
         mem::bytes_of(record), std::as_bytes(std::span("hi", 2)));
  return frame;
}

TEST(Wire, TheCrcIsCastagnolis) {
  EXPECT_EQ(crc32c(std::as_bytes(std::span("123456789", 9))), 0xe3069283U);
  for (std::size_t size = 0; size <= 2100; ++size) {
    test::Buffer bytes = test::pattern(size + 1, size);
    auto* start = reinterpret_cast<unsigned char*>(bytes.data() + 1);
    ASSERT_EQ(crc32c(std::span(bytes).subspan(1)),
              ~crc32_iscsi_base(start, static_cast<int>(size), ~0U));
  }
}

// The example in docs/protocol.md.
TEST(Wire, AFrameHasTheSpecifiedBytes) {
  EXPECT_EQ(example_frame(), from_hex("01 01 01 00 3600 0300 0200005544332211 10000000 20000000 "
                                      "30000000 40000000 01 00 1200 09000000 0700000000000000 6869 "
                                      "60f9802a"));
}

TEST(Wire, PaddingIsIgnored) {
  test::Buffer datagram = example_frame();
  datagram.resize(200);
  Frame frame;
  ASSERT_EQ(decode(datagram, frame), Verdict::sound);
  EXPECT_EQ(frame.body.size(), sizeof(MessageRecord) + 2);
}

TEST(Wire, NoFlippedBitOrMissingByteGoesUnseen) {
  const test::Buffer sound = example_frame();
  Frame frame;
  for (std::size_t bit = 0; bit < 8 * sound.size(); ++bit) {
    test::Buffer damaged = sound;
    damaged[bit / 8] ^= std::byte{1} << (bit % 8);
    EXPECT_NE(decode(damaged, frame), Verdict::sound) << bit;
    EXPECT_EQ(decode(std::span(sound).first(bit / 8), frame), Verdict::malformed) << bit;
  }
}

TEST(Wire, ASmallMessageFitsTwoCacheLinesWithEveryHeader) {
  const std::size_t ethernet_ip_udp = 42;
  EXPECT_LE(ethernet_ip_udp + kFrameOverhead + sizeof(MessageRecord) + 32, 128U);
}

TEST(Wire, CreditCostsAreAsSpecified) {
  EXPECT_EQ(credit_cost(8), 1U);
  EXPECT_EQ(credit_cost(56), 1U);
  EXPECT_EQ(credit_cost(57), 2U);
  EXPECT_EQ(credit_cost(176), 2U);
  EXPECT_EQ(credit_cost(177), 3U);
}

}  // namespace
}  // namespace tern::wire
