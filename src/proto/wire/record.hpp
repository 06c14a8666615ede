// Records, which fill the body of a data frame. docs/protocol.md is the specification.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "mempool/bytes.hpp"

namespace tern::wire {

enum class RecordType : std::uint8_t {
  // Ordered: `word` is the order number, and the record costs credit.
  message = 1,
  message_start = 2,
  message_part = 3,
  announce = 4,
  // Unordered and free.
  pull = 5,
  fragment = 6,
  credit_grant = 7,
  credit_request = 8,
  credit_recall = 9,
  credit_return = 10,
};

constexpr bool is_ordered(RecordType type) {
  return type <= RecordType::announce;
}

/// Starts every record; the credit records have nothing more fixed.
struct RecordHeader {
  RecordType type{};
  std::uint8_t flags = 0;
  /// Of the whole record.
  std::uint16_t size = 0;
  /// An order number, a transfer handle or an amount of credit.
  std::uint32_t word = 0;
};

/// A whole message; its bytes follow.
struct MessageRecord {
  RecordHeader header;
  std::uint64_t tag = 0;
};

/// The first bytes of an eager message follow; message parts bring the rest.
struct StartRecord {
  RecordHeader header;
  std::uint64_t tag = 0;
  std::uint64_t length = 0;
};

/// The next bytes of the eager message under way follow.
struct PartRecord {
  RecordHeader header;
};

/// A message whose bytes stay with the sender until they are pulled.
struct AnnounceRecord {
  RecordHeader header;
  std::uint64_t tag = 0;
  std::uint64_t length = 0;
  std::uint32_t sender_handle = 0;
  std::uint32_t reserved = 0;
};

/// Asks for the first `length` bytes of the message that `word` names.
struct PullRecord {
  RecordHeader header;
  std::uint64_t length = 0;
  std::uint32_t receiver_handle = 0;
  std::uint32_t reserved = 0;
};

/// Bytes for the transfer that `word` names follow.
struct FragmentRecord {
  RecordHeader header;
  std::uint64_t offset = 0;
};

template <class Fixed>
constexpr RecordHeader header_for(RecordType type, std::uint32_t word, std::size_t payload = 0) {
  // As one word, since a word read back from narrower stores stalls.
  return std::bit_cast<RecordHeader>(static_cast<std::uint64_t>(type) |
                                     (sizeof(Fixed) + payload) << 16U | std::uint64_t{word} << 32U);
}

/// Whether a header has this type and word, and no flags, in one comparison.
constexpr bool is_exactly(RecordHeader header, RecordType type, std::uint32_t word) {
  constexpr std::uint64_t kSize = 0xffff0000;
  return (std::bit_cast<std::uint64_t>(header) & ~kSize) ==
         (static_cast<std::uint64_t>(type) | std::uint64_t{word} << 32U);
}

/// An ordered record costs one credit for its first 56 bytes and one for each 120 begun after.
inline constexpr std::size_t kFirstCreditBytes = 56;
inline constexpr std::size_t kNextCreditBytes = 120;

constexpr std::uint32_t credit_cost(std::size_t record_size) {
  return static_cast<std::uint32_t>(record_size + (2 * kNextCreditBytes) - kFirstCreditBytes - 1) /
         std::uint32_t{kNextCreditBytes};
}

/// A record whose size suits its type.
struct Record {
  RecordHeader header;
  const std::byte* start = nullptr;

  [[nodiscard]] mem::Bytes bytes() const { return {start, header.size}; }

  template <class Fixed>
  [[nodiscard]] Fixed fixed() const {
    return mem::load<Fixed>(start);
  }

  template <class Fixed>
  [[nodiscard]] mem::Bytes payload_after() const {
    return {start + sizeof(Fixed), header.size - sizeof(Fixed)};
  }
};

/// Takes the first record off `records`. False if it is malformed.
inline bool take_record(mem::Bytes& records, Record& record) {
  static constexpr std::array<std::uint8_t, 10> kFixedBytes{
      sizeof(MessageRecord), sizeof(StartRecord),    sizeof(PartRecord),   sizeof(AnnounceRecord),
      sizeof(PullRecord),    sizeof(FragmentRecord), sizeof(RecordHeader), sizeof(RecordHeader),
      sizeof(RecordHeader),  sizeof(RecordHeader)};
  if (records.size() < sizeof(RecordHeader)) [[unlikely]] {
    return false;
  }
  record = {mem::load<RecordHeader>(records.data()), records.data()};
  const std::size_t index = static_cast<std::size_t>(record.header.type) - 1;
  if (index >= kFixedBytes.size() || record.header.flags != 0 ||
      record.header.size < kFixedBytes[index] || record.header.size > records.size()) [[unlikely]] {
    return false;
  }
  records = records.subspan(record.header.size);
  return true;
}

}  // namespace tern::wire
