// What a connection needs from the worker that it belongs to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <tern/config.hpp>
#include <tern/counters.hpp>
#include <tern/operations.hpp>
#include <tern/status.hpp>

#include "mempool/bytes.hpp"
#include "mempool/datagram.hpp"
#include "mempool/object_pool.hpp"
#include "proto/transport/congestion.hpp"
#include "proto/transport/journal.hpp"
#include "proto/transport/pacer.hpp"
#include "proto/transport/rails.hpp"
#include "proto/transport/reassembly.hpp"
#include "proto/transport/scheduler.hpp"
#include "proto/transport/sealer.hpp"
#include "proto/transport/send_window.hpp"
#include "proto/wire/frame.hpp"
#include "proto/wire/greeting.hpp"

namespace tern::transport {

/// A peer's place in its worker's tables.
using Slot = std::uint32_t;

/// A handle is a generation above a slot, which counts from 1 so that kAnyPeer has a slot of its
/// own.
constexpr Peer make_handle(Slot slot, std::uint32_t generation) {
  return Peer{std::uint64_t{generation} << 32U | (slot + 1)};
}

constexpr Slot slot_of(Peer peer) {
  return static_cast<Slot>(peer) - 1;
}

constexpr std::uint32_t generation_of(Peer peer) {
  return static_cast<std::uint32_t>(static_cast<std::uint64_t>(peer) >> 32U);
}

class Random {
 public:
  virtual ~Random() = default;
  /// Bits that a stranger cannot guess.
  virtual std::uint64_t next() = 0;
};

/// The layer above. It adds records through Connection::window().
class Listener {
 public:
  virtual ~Listener() = default;

  /// A connection is starting, in a slot that may be new, or may have had another address.
  virtual void on_opening(Slot slot) = 0;
  /// The first sequence numbers of the two directions are also their first order numbers.
  virtual void on_established(Slot slot, std::uint32_t first_sent,
                              std::uint32_t first_received) = 0;
  /// The worker at the slot's address has named itself, by a number that is new at each start.
  virtual void on_instance(Slot slot, std::uint32_t instance) = 0;
  /// Each frame's records come exactly once, but frames in any order. False if they are invalid.
  virtual bool on_records(Slot slot, mem::Bytes records) = 0;
  /// More frames are acknowledged.
  virtual void on_acked(Slot slot) = 0;
  /// After Connection::request_fill(): add about `frames` frames. Returns whether more is waiting.
  virtual bool on_writable(Slot slot, std::size_t frames) = 0;
  /// The window still tells what was acknowledged; it is dropped right after this call.
  virtual void on_ended(Slot slot, Status cause) = 0;
};

struct Options {
  Settings settings{};
  /// What holds for all the rails.
  LinkTraits link{};
  /// One or more, which outlive the worker.
  std::span<const Rail> rails{};
  std::uint16_t port = 0;
  std::uint8_t lowest_version = wire::kVersion;
  std::uint8_t highest_version = wire::kVersion;
  std::uint32_t features = wire::kAllFeatures;
  /// Where a connection's sequence numbers and counters start; at random by default.
  std::optional<std::uint32_t> first_number{};
  /// Null without a secret. They outlive the worker.
  const wire::RootKeys* keys = nullptr;
  /// A key seals 2^this frames, which is RFC 9001's limit for much longer ones.
  unsigned epoch_bits = 23;
  Journal* journal = &no_journal;
};

struct RateControl {
  Congestion congestion;
  /// That of the first frame since this was needed.
  std::uint32_t first_counter;
  Pacer pacer{};
};

class PeerTable;

struct Host {
  Scheduler& scheduler;
  Listener& listener;
  Counters& counters;
  PeerTable& peers;
  /// Null without a secret.
  std::unique_ptr<Sealer> sealer;
  Options options;
  /// Tells this worker from others that have had its address. Not 0.
  std::uint32_t instance;
  mem::BlockPool send_frames;
  mem::BlockPool bitmaps;
  /// For the connections that have several paths.
  mem::BlockPool path_sets;
  mem::ObjectPool<RateControl> controls;
  Reassembly reassembly;

  /// What this worker says of itself in a handshake.
  [[nodiscard]] wire::Greeting greeting() const {
    return {
        .lowest_version = options.lowest_version,
        .highest_version = options.highest_version,
        .link_flags = options.link.needs_single_frames ? wire::kNeedsSingleFrames : std::uint8_t{0},
        .features = options.features | (options.keys != nullptr ? wire::kFeatureSecret : 0),
        .max_frame = options.link.max_frame,
        .window_frames = static_cast<std::uint16_t>(options.settings.window_frames),
        .queue_frames = options.link.queue_frames,
        .queue_target_us = static_cast<std::uint16_t>(
            std::chrono::ceil<std::chrono::microseconds>(options.link.queue_target).count())};
  }

  /// Adds a frame to the batch. False if there was no room or no mbuf.
  [[gnu::always_inline]] bool send(const Route& route, const wire::Header& header,
                                   mem::Bytes first = {}, mem::Bytes second = {},
                                   bool is_steady = false) {
    const std::size_t body = first.size() + second.size();
    std::byte* out = scheduler.batch(route.rail).add(route, wire::kFrameOverhead + body);
    if (out == nullptr) [[unlikely]] {
      return false;
    }
    wire::encode(out, header, first, second, is_steady);
    ++counters.frames_sent;
    return true;
  }

  /// The same for a frame of an established connection, which is sealed if there is a secret.
  template <bool kMaySeal = true>
  [[gnu::always_inline]] bool send_on(Slot slot, const Route& route, const wire::Header& header,
                                      mem::Bytes first = {}, mem::Bytes second = {},
                                      bool is_steady = false) {
    return kMaySeal && sealer != nullptr ? send_sealed(slot, route, header, first, second)
                                         : send(route, header, first, second, is_steady);
  }
  bool send_sealed(Slot slot, const Route& route, wire::Header header, mem::Bytes first,
                   mem::Bytes second);

  template <bool kMaySeal>
  [[gnu::always_inline]] bool send_copy(Slot slot, const Route& route, const wire::Header& header,
                                        SendFrame& frame) {
    const mem::Bytes own(frame.own(), frame.own_size);
    // A resend does not depend on the application having kept its word.
    const bool is_steady = frame.is_steady && frame.state == SendFrame::State::unsent;
    const bool sent = send_on<kMaySeal>(slot, route, header, own, frame.borrowed, is_steady);
    counters.bytes_copied += sent ? frame.own_size + frame.borrowed.size() : 0;
    return sent;
  }
  /// Leaves the borrowed bytes where they are. False if they have to be copied.
  bool send_attached(const Route& route, const wire::Header& header, SendFrame& frame);
  /// Sends a frame's body in pieces, each with the next `counter`.
  bool send_pieces(Slot slot, const Route& route, wire::Header header, SendFrame& frame,
                   std::uint32_t& counter);

  // Greetings and resets, in host_control.cpp.

  [[nodiscard]] Address address_on(std::uint8_t rail) const {
    return {options.rails[rail].address.ip, options.port};
  }
  /// Used only with a secret.
  struct Nonces {
    /// Zero in a challenge or a refusal.
    wire::Nonce own{};
    /// That of the hello which the greeting answers, or zero.
    wire::Nonce answered{};
  };
  bool send_greeting(const Route& route, wire::Header header, const wire::Greeting& greeting,
                     mem::Bytes rails, const Nonces& nonces);
  /// Whether its sender has the same secret as this worker, or like it has none.
  [[nodiscard]] bool is_authentic(const wire::Frame& frame, const Address& from,
                                  const wire::Offer& offer, const wire::Nonce& answered) const;
  bool send_reset(const Route& route, wire::Header header);
  [[nodiscard]] bool is_authentic_reset(const wire::Frame& sealed, const Address& from) const;
};

}  // namespace tern::transport
