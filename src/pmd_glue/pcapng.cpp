#include "pmd_glue/pcapng.hpp"

#include <initializer_list>
#include <span>

namespace tern::link::pcapng {
namespace {

using Word = std::uint32_t;
using Words = std::initializer_list<Word>;

constexpr Word kSection = 0x0a0d0d0a;
constexpr Word kInterface = 1;
constexpr Word kPacket = 6;
constexpr Word kByteOrder = 0x1a2b3c4d;
constexpr Word kLinkEthernet = 1;
constexpr Word kLinkRaw = 101;
constexpr Word kEndOfOptions = 0;
constexpr Word kNanoseconds = 9;
constexpr std::size_t kPacketOverhead = 11 * sizeof(Word);

// An option's code, and above it its length.
constexpr Word kTimeResolution = 9 | 1U << 16U;
constexpr Word kPacketFlags = 2 | 4U << 16U;

std::size_t padded(std::size_t size) {
  return (size + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word);
}

void append_block(Buffer& out, Word type, Words fixed, mem::Bytes data, Words options) {
  const auto append = [&](mem::Bytes bytes) { out.append_range(bytes); };
  const auto append_words = [&](Words words) { append(std::as_bytes(std::span(words))); };
  const auto length =
      static_cast<Word>(((4 + fixed.size() + options.size()) * sizeof(Word)) + padded(data.size()));
  append_words({type, length});
  append_words(fixed);
  append(data);
  out.resize(padded(out.size()));
  append_words(options);
  append_words({kEndOfOptions, length});
}

}  // namespace

void append_start(Buffer& out) {
  const Word version = 1;
  append_block(out, kSection, {kByteOrder, version, UINT32_MAX, UINT32_MAX}, {}, {});
  for (const Word link_type : {kLinkEthernet, kLinkRaw}) {
    append_block(out, kInterface, {link_type, 0}, {}, {kTimeResolution, kNanoseconds});
  }
}

void append_packet(Buffer& out, const Packet& packet) {
  const auto time =
      static_cast<std::uint64_t>(std::chrono::nanoseconds(packet.time.time_since_epoch()).count());
  append_block(
      out, kPacket,
      {static_cast<Word>(packet.layer), static_cast<Word>(time >> 32U), static_cast<Word>(time),
       static_cast<Word>(packet.bytes.size()), static_cast<Word>(packet.whole_size)},
      packet.bytes, {kPacketFlags, static_cast<Word>(packet.direction)});
}

std::size_t size_of(const Packet& packet) {
  return kPacketOverhead + padded(packet.bytes.size());
}

}  // namespace tern::link::pcapng
