// The body of a handshake frame. docs/protocol.md is the specification.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "mempool/bytes.hpp"
#include "mempool/datagram.hpp"
#include "proto/wire/keys.hpp"

namespace tern::wire {

enum class Refusal : std::uint8_t { none = 0, version = 1, no_room = 2, secret = 3 };

inline constexpr std::uint8_t kNeedsSingleFrames = 0x01;

/// Extensions follow it.
struct Greeting {
  std::uint8_t lowest_version = 0;
  std::uint8_t highest_version = 0;
  Refusal refusal = Refusal::none;
  std::uint8_t link_flags = 0;
  /// Offered; those that both ends offer are in use.
  std::uint32_t features = 0;
  /// The id that the sender wants on frames sent to it.
  std::uint64_t connection = 0;
  std::uint64_t cookie = 0;
  std::uint16_t max_frame = 0;
  std::uint16_t window_frames = 0;
  std::uint16_t queue_frames = 0;
  /// How long frames may wait in queues before that counts as congestion; 0 if it has no view.
  std::uint16_t queue_target_us = 0;
};
static_assert(sizeof(Greeting) == 32);

struct ExtensionHeader {
  std::uint8_t type = 0;
  /// Of what follows.
  std::uint8_t length = 0;
};

inline constexpr std::uint8_t kRailsExtension = 1;
inline constexpr std::uint8_t kProofExtension = 2;

struct RailEntry {
  std::array<std::uint8_t, 16> ip{};
  Carrier carrier = Carrier::udp;
  std::uint8_t source_ports = 1;
};

/// The extension that lists a worker's links, laid out as on the wire.
struct RailList {
  ExtensionHeader header{kRailsExtension};
  std::array<RailEntry, kMaxRails> storage{};

  [[nodiscard]] std::span<const RailEntry> entries() const {
    return std::span(storage).first(header.length / sizeof(RailEntry));
  }
  void add(const RailEntry& entry) {
    storage.at(entries().size()) = entry;
    header.length += sizeof entry;
  }

  [[nodiscard]] bool has_several_paths() const {
    return entries().size() > 1 || storage[0].source_ports > 1;
  }
  /// Nothing for a worker with one path.
  [[nodiscard]] mem::Bytes as_extension() const {
    return mem::bytes_of(*this).first(has_several_paths() ? sizeof header + header.length : 0);
  }
};
static_assert(sizeof(RailList) == 2 + (18 * kMaxRails));

/// The last extension from a worker that has a secret.
struct Proof {
  ExtensionHeader header{kProofExtension, sizeof(Nonce) + sizeof(AuthTag)};
  Nonce nonce{};
  AuthTag tag{};
};

/// A greeting with its extensions.
struct Offer {
  Greeting greeting;
  RailList rails;
  std::optional<Proof> proof{};
};

/// Nothing if the body is malformed.
std::optional<Offer> read_offer(mem::Bytes body);

}  // namespace tern::wire
