// Records, which fill the body of a data frame. docs/protocol.md is the specification.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "mempool/bytes.hpp"

namespace tern::wire {

enum class RecordType : std::uint8_t {
  // These cost credit, and `word` is their order number.
  message = 1,
  tagged = 2,
  active = 3,
  call = 4,
  put = 5,
  get = 6,
  atomic = 7,
  part = 8,
  abort = 9,
  stream = 10,
  stream_end = 11,
  // These are free, and take effect on arrival.
  pull = 12,
  fragment = 13,
  result = 14,
  credit_grant = 15,
  credit_request = 16,
  credit_recall = 17,
  credit_return = 18,
  stream_grant = 19,
};

constexpr bool costs_credit(RecordType type) {
  return type <= RecordType::stream_end;
}

constexpr bool has_envelope(RecordType type) {
  return type >= RecordType::tagged && type <= RecordType::atomic;
}

// The flags of a record with an envelope.
/// The data stays with the sender until it is pulled.
inline constexpr std::uint8_t kAnnounced = 0x01;
/// Success, too, is to be reported by a result.
inline constexpr std::uint8_t kWantsResult = 0x02;
inline constexpr std::uint8_t kHasImmediate = 0x04;
/// It has no order number, and takes effect on arrival.
inline constexpr std::uint8_t kUnordered = 0x08;
inline constexpr std::uint8_t kEnvelopeFlags = 0x0f;

/// The word of a pull that is not its message's last.
inline constexpr std::uint32_t kMoreToPull = 1;

/// Starts every record.
struct RecordHeader {
  RecordType type{};
  std::uint8_t flags = 0;
  /// Of the whole record.
  std::uint16_t size = 0;
  /// An order number, an Outcome or an amount.
  std::uint32_t word = 0;
};

/// A record with nothing more fixed.
struct BareRecord {
  RecordHeader header;
};

/// A whole, plain tagged message; its bytes follow.
struct MessageRecord {
  RecordHeader header;
  std::uint64_t tag = 0;
};

inline constexpr unsigned kLengthBits = 48;
inline constexpr std::uint64_t kLongestData = (std::uint64_t{1} << kLengthBits) - 1;

/// Starts every other kind of message. The service's own header follows, then all the data, or its
/// first bytes with the rest in parts, or none if it is announced.
struct EnvelopeRecord {
  RecordHeader header;
  /// A tag, a handler id or a key.
  std::uint64_t subject = 0;
  /// Immediate data, the room for a reply, or an offset.
  std::uint64_t detail = 0;
  /// Names the sender's operation in a pull or a result; 0 if neither is wanted.
  std::uint64_t ticket = 0;
  /// The data's length, under that of the service's header.
  std::uint64_t lengths = 0;
};

/// The service headers of remote memory. A put has one only if it notifies.
struct PutHeader {
  std::uint64_t handler = 0;
  std::uint64_t value = 0;
};

struct GetHeader {
  std::uint64_t length = 0;
};

struct AtomicHeader {
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
  std::uint8_t op = 0;
  std::uint8_t bytes = 0;
  std::uint8_t fetch = 0;
  std::array<std::uint8_t, 5> reserved{};
};

/// Asks for the first `length` bytes of an announced message.
struct PullRecord {
  RecordHeader header;
  std::uint64_t sender_ticket = 0;
  std::uint64_t receiver_ticket = 0;
  std::uint64_t length = 0;
};

/// Bytes of a pulled message or of a reply follow.
struct FragmentRecord {
  RecordHeader header;
  std::uint64_t ticket = 0;
  std::uint64_t offset = 0;
};

enum class Outcome : std::uint8_t {
  ok,
  abandoned,
  unknown_handler,
  declined,
  bad_key,
  access_denied,
  out_of_bounds,
  misaligned,
};

/// How an operation ended at its peer. A reply of `length` bytes follows, or comes in fragments.
struct ResultRecord {
  RecordHeader header;
  std::uint64_t ticket = 0;
  std::uint64_t length = 0;
};

template <class Fixed>
constexpr RecordHeader header_for(RecordType type, std::uint32_t word, std::size_t payload = 0,
                                  std::uint8_t flags = 0) {
  // As one word, since a word read back from narrower stores stalls.
  return std::bit_cast<RecordHeader>(static_cast<std::uint64_t>(type) | std::uint64_t{flags} << 8U |
                                     (sizeof(Fixed) + payload) << 16U | std::uint64_t{word} << 32U);
}

/// Whether a header has this type and word, and no flags, in one comparison.
constexpr bool is_exactly(RecordHeader header, RecordType type, std::uint32_t word) {
  constexpr std::uint64_t kSize = 0xffff0000;
  return (std::bit_cast<std::uint64_t>(header) & ~kSize) ==
         (static_cast<std::uint64_t>(type) | std::uint64_t{word} << 32U);
}

/// A record costs one credit for its first 56 bytes and one for each 120 begun after.
inline constexpr std::size_t kFirstCreditBytes = 56;
inline constexpr std::size_t kNextCreditBytes = 120;

constexpr std::uint32_t credit_cost(std::size_t record_size) {
  return static_cast<std::uint32_t>(record_size + (2 * kNextCreditBytes) - kFirstCreditBytes - 1) /
         std::uint32_t{kNextCreditBytes};
}

/// How many credits' worth of records a stream may send before its first grant.
inline constexpr std::uint32_t kStreamWindow = 32768;

/// A record whose size and flags suit its type.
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

constexpr std::size_t fixed_size(RecordType type) {
  switch (type) {
    case RecordType::message:
      return sizeof(MessageRecord);
    case RecordType::pull:
      return sizeof(PullRecord);
    case RecordType::fragment:
      return sizeof(FragmentRecord);
    case RecordType::result:
      return sizeof(ResultRecord);
    default:
      return has_envelope(type) ? sizeof(EnvelopeRecord) : sizeof(BareRecord);
  }
}

struct RecordRule {
  /// 0 for an unknown type.
  std::uint8_t least_size;
  std::uint8_t forbidden_flags;
};

inline constexpr auto kRecordRules = [] {
  std::array<RecordRule, UINT8_MAX + 1> rules{};
  for (std::uint8_t number = 1; RecordType{number} <= RecordType::stream_grant; ++number) {
    const RecordType type{number};
    rules[number] = {static_cast<std::uint8_t>(fixed_size(type)),
                     static_cast<std::uint8_t>(~(has_envelope(type) ? kEnvelopeFlags : 0))};
  }
  return rules;
}();

/// Takes the first record off `records`. False if it is malformed.
inline bool take_record(mem::Bytes& records, Record& record) {
  if (records.size() < sizeof(RecordHeader)) [[unlikely]] {
    return false;
  }
  record.header = mem::load<RecordHeader>(records.data());
  record.start = records.data();
  const RecordRule rule = kRecordRules[std::to_underlying(record.header.type)];
  if (rule.least_size == 0 || (record.header.flags & rule.forbidden_flags) != 0 ||
      record.header.size < rule.least_size || record.header.size > records.size()) [[unlikely]] {
    return false;
  }
  records = records.subspan(record.header.size);
  return true;
}

}  // namespace tern::wire
