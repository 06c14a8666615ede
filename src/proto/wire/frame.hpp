// Frames as they are on the wire. docs/protocol.md is the specification.
#pragma once

#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "mempool/bytes.hpp"
#include "proto/wire/crc32c.hpp"

namespace tern::wire {

static_assert(std::endian::native == std::endian::little, "the structs below are the wire layout");

inline constexpr std::uint8_t kVersion = 1;

/// Numbers that wrap: sequence numbers, transmission counters and order numbers.
constexpr bool before(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::int32_t>(a - b) < 0;
}

/// The part of a connection id that a label leaves as it is.
inline constexpr std::uint64_t kPlainIdBits = (std::uint64_t{1} << 40U) - 1;

/// What names an open connection in a header. It takes in both ids, since an end that is slow to
/// open may have its id accepted by two connections of its peer in turn.
constexpr std::uint64_t label(std::uint64_t receiver_id, std::uint64_t sender_id) {
  return receiver_id + (sender_id & ~kPlainIdBits);
}

enum class FrameType : std::uint8_t {
  data = 1,
  ack = 2,
  close = 3,
  reset = 4,
  probe = 5,
  // The handshake keeps its layout in every version.
  hello = 16,
  challenge = 17,
  welcome = 18,
  refuse = 19,
};

constexpr bool is_handshake(FrameType type) {
  return type >= FrameType::hello && type <= FrameType::refuse;
}

/// The sender is waiting for this frame's ack.
inline constexpr std::uint8_t kAckRequested = 0x01;
/// The sender holds frames beyond those that this frame acknowledges.
inline constexpr std::uint8_t kAckPartial = 0x02;
/// A frame has arrived with an ECN mark since the last ack.
inline constexpr std::uint8_t kMarked = 0x04;
/// The frame ends in an authentication tag instead of a CRC.
inline constexpr std::uint8_t kSealed = 0x08;
/// The body is one piece of a data frame that the path can no longer carry whole.
inline constexpr std::uint8_t kPiece = 0x20;
/// The frame may have overtaken others, so its counter says nothing about them.
inline constexpr std::uint8_t kNoEcho = 0x40;

// Features, which both ends of a handshake must offer.
/// Probe frames, pieces and kNoEcho.
inline constexpr std::uint32_t kFeatureProbes = 0x01;
/// Several paths. It needs kFeatureProbes.
inline constexpr std::uint32_t kFeaturePaths = 0x02;
/// In a hello, a welcome or a reset, `ack` names the sending worker.
inline constexpr std::uint32_t kFeatureInstances = 0x04;
/// kMarked. It needs kFeatureProbes.
inline constexpr std::uint32_t kFeatureMarks = 0x08;
/// Either end may start and stop using several source ports at any time. It needs kFeaturePaths.
inline constexpr std::uint32_t kFeatureLatePaths = 0x10;
/// A message may be pulled a stretch at a time.
inline constexpr std::uint32_t kFeaturePartialPulls = 0x20;
inline constexpr std::uint32_t kAllFeatures = 0x3f;
/// Not a choice: the sender has a secret, and its greeting ends in a proof.
inline constexpr std::uint32_t kFeatureSecret = 0x40;

inline constexpr std::size_t kMaxPaths = 16;

inline constexpr unsigned kAckDelayUnitNs = 128;
inline constexpr std::uint16_t kAckDelayUnknown = 0xffff;

struct Header {
  std::uint8_t version = kVersion;
  FrameType type{};
  std::uint8_t flags = 0;
  /// This frame's path in the low four bits, that of `echo` in the high four.
  std::uint8_t paths = 0;
  /// Of the whole frame, with its CRC.
  std::uint16_t length = 0;
  /// How long ago the frame that `echo` names arrived.
  std::uint16_t ack_delay = 0;
  /// The receiver's id.
  std::uint64_t connection = 0;
  std::uint32_t sequence = 0;
  /// The first sequence number not yet received.
  std::uint32_t ack = 0;
  /// New on every frame, resent or not.
  std::uint32_t counter = 0;
  /// The latest counter received.
  std::uint32_t echo = 0;

  [[nodiscard]] std::chrono::nanoseconds held() const {
    return std::chrono::nanoseconds(ack_delay) * kAckDelayUnitNs;
  }
  [[nodiscard]] std::uint8_t path() const { return paths % kMaxPaths; }
  [[nodiscard]] std::uint8_t echo_path() const { return paths / kMaxPaths; }
  void set_path(std::uint8_t id) { paths = static_cast<std::uint8_t>(paths - path() + id); }
};
static_assert(sizeof(Header) == 32);

inline constexpr std::size_t kCrcBytes = 4;
inline constexpr std::size_t kFrameOverhead = sizeof(Header) + kCrcBytes;
/// How much longer a frame is once sealed. Every other size counts frames as they are unsealed.
inline constexpr std::uint16_t kSealingCost = 16 - kCrcBytes;
/// Every link carries frames of this size.
inline constexpr std::size_t kSmallestMaxFrame = 1000;
inline constexpr std::size_t kLargestFrame = 9000;

/// The body of an ack frame is a rising list of these, counted from the header's `ack`.
struct AckRange {
  std::uint16_t first;
  std::uint16_t end;
};
inline constexpr std::size_t kMaxAckRanges =
    (kSmallestMaxFrame - kFrameOverhead) / sizeof(AckRange);
inline constexpr std::uint32_t kLargestWindow = 32768;

/// Starts the body of a piece. Every piece but the last has kPieceBytes after this.
struct PieceHeader {
  std::uint16_t offset;
  /// Of the whole frame's body.
  std::uint16_t total;
};
inline constexpr std::size_t kPieceBytes = kSmallestMaxFrame - kFrameOverhead - sizeof(PieceHeader);

/// The body of a close frame.
enum class CloseReason : std::uint8_t { normal = 0, protocol_error = 1 };

/// Writes the start of a frame, whose body is `first` and then `more` bytes, to `out`.
[[gnu::always_inline]] inline void encode_start(std::byte* out, const Header& header,
                                                mem::Bytes first, std::size_t more) {
  const std::size_t covered = sizeof header + first.size() + more;
  // In whole words, which the CRC can read back without a stall.
  using Word = std::uint64_t;
  mem::store(out, Word{header.version} | static_cast<Word>(header.type) << 8U |
                      Word{header.flags} << 16U | Word{header.paths} << 24U |
                      (covered + kCrcBytes) << 32U | Word{header.ack_delay} << 48U);
  mem::store(out + offsetof(Header, connection), header.connection);
  mem::store(out + offsetof(Header, sequence), header.sequence | Word{header.ack} << 32U);
  mem::store(out + offsetof(Header, counter), header.counter | Word{header.echo} << 32U);
  mem::copy(out + sizeof header, first);
}

/// Writes a whole frame, whose body is `first` and then `second`, to `out`.
///
/// If nothing can change `second` meanwhile, its CRC is taken where it is. The copy then runs in
/// the CRC's shadow, where the CRC would otherwise wait for the copy's stores.
[[gnu::always_inline]] inline void encode(std::byte* out, const Header& header, mem::Bytes first,
                                          mem::Bytes second = {}, bool is_steady = false) {
  const std::size_t start = sizeof header + first.size();
  const std::size_t covered = start + second.size();
  encode_start(out, header, first, second.size());
  if (is_steady) {
    const std::uint32_t crc = crc32c(second, crc32c({out, start}));
    mem::copy(out + start, second);
    mem::store(out + covered, crc);
  } else {
    if (!second.empty()) {
      mem::copy(out + start, second);
    }
    mem::store(out + covered, crc32c({out, covered}));
  }
}

enum class Verdict : std::uint8_t { sound, malformed, bad_crc };

struct Frame {
  Header header;
  mem::Bytes body;
};

/// Fills in the header. False unless its length is at least `least`, and fits the datagram.
[[gnu::always_inline]] inline bool read_header(mem::Bytes datagram, std::size_t least,
                                               Header& header) {
  if (datagram.size() < least) [[unlikely]] {
    return false;
  }
  header = mem::load<Header>(datagram.data());
  return header.length >= least && header.length <= datagram.size() &&
         header.length <= kLargestFrame;
}

/// Checks a datagram's length and CRC, and fills `frame` if they are sound.
inline Verdict decode(mem::Bytes datagram, Frame& frame) {
  if (!read_header(datagram, kFrameOverhead, frame.header)) [[unlikely]] {
    return Verdict::malformed;
  }
  const std::size_t length = frame.header.length;
  const mem::Bytes covered = datagram.first(length - kCrcBytes);
  if (crc32c(covered) != mem::load<std::uint32_t>(&datagram[covered.size()])) [[unlikely]] {
    return Verdict::bad_crc;
  }
  frame.body = covered.subspan(sizeof(Header));
  return Verdict::sound;
}

/// Whether a frame of a connection with these features has the flags and the body that its type
/// allows.
inline bool is_well_formed(const Frame& frame, std::uint32_t features) {
  const Header& header = frame.header;
  const bool probes = (features & kFeatureProbes) != 0;
  if (const unsigned further = header.flags & ~unsigned{kAckRequested | kAckPartial};
      (further | header.paths) != 0) [[unlikely]] {
    const unsigned allowed = (header.type == FrameType::data ? kPiece : kNoEcho) |
                             ((features & kFeatureMarks) != 0 ? kMarked : 0U);
    if (!probes || (further & ~allowed) != 0 ||
        (header.paths != 0 && (features & kFeaturePaths) == 0)) {
      return false;
    }
  }
  switch (header.type) {
    case FrameType::data:
      return true;
    case FrameType::ack:
      return frame.body.size() % sizeof(AckRange) == 0;
    case FrameType::probe:
      return probes;
    case FrameType::close:
      return frame.body.size() == sizeof(CloseReason);
    case FrameType::reset:
      return frame.body.empty();
    default:
      return false;
  }
}

}  // namespace tern::wire
