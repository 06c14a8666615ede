#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tern/counters.hpp>

#include "mempool/datagram.hpp"
#include "mempool/object_pool.hpp"
#include "proto/transport/replay_window.hpp"
#include "proto/wire/cipher.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// Encrypts and decrypts the frames of one worker's connections, each named by its slot.
///
/// A connection's keys are expanded, and it has a replay window, only from a frame until the next
/// sleep().
class Sealer {
 public:
  /// Each key seals 2^`epoch_bits` frames at most. Throws Error.
  Sealer(const wire::RootKeys& keys, std::size_t slots, unsigned epoch_bits, Counters& counters);
  Sealer(const Sealer&) = delete;
  Sealer& operator=(const Sealer&) = delete;

  /// A connection starts, with a nonce that no other has had.
  void begin(std::uint32_t slot, const wire::Nonce& own);
  /// Once after begin(), with the peer's nonce and the two first counters.
  void agree(std::uint32_t slot, const wire::Nonce& theirs, std::uint32_t first_sent,
             std::uint32_t first_received);
  void sleep(std::uint32_t slot);
  /// Wipes its keys.
  void end(std::uint32_t slot);

  /// Writes a whole frame, whose body is `first` and then `second`, to `out`.
  void seal(std::uint32_t slot, std::byte* out, wire::Header header, mem::Bytes first,
            mem::Bytes second);
  /// Makes a sealed frame what it would be in the clear, until the next call. False, and counted,
  /// if it is forged or has been seen.
  [[nodiscard]] bool unseal(std::uint32_t slot, wire::Frame& frame);

  [[nodiscard]] const wire::Nonce& own_nonce(std::uint32_t slot) const {
    return sessions_[slot].own;
  }
  [[nodiscard]] const wire::Nonce& their_nonce(std::uint32_t slot) const {
    return sessions_[slot].theirs;
  }
  [[nodiscard]] bool is_awake(std::uint32_t slot) const { return sessions_[slot].awake != nullptr; }
  [[nodiscard]] std::size_t awake() const { return awake_.in_use(); }

 private:
  struct Awake {
    Awake() {}  // NOLINT(modernize-use-equals-default): the ciphers need no clearing.
    wire::Cipher sending;
    wire::Cipher receiving;
    ReplayWindow replays;
  };

  /// A frame's index is its counter less the first, without wrapping.
  struct Direction {
    /// One past the highest index so far.
    std::uint64_t end;
    std::uint64_t epoch;
    wire::FrameKey key;
    std::uint32_t first_counter;

    [[nodiscard]] std::uint32_t beyond_end(std::uint32_t counter) const {
      return counter - first_counter - static_cast<std::uint32_t>(end);
    }
  };

  struct Session {
    Awake* awake;
    Direction sent;
    Direction received;
    wire::Nonce own;
    wire::Nonce theirs;
  };

  /// A receiving key that is older than its connection's, or newer and not yet proved.
  struct Spare {
    wire::Cipher cipher;
    wire::FrameKey key;
    const Session* session;
    std::uint64_t epoch;
  };

  Awake& wake(Session& session);
  const wire::Cipher& spare_for(const Session& session, std::uint64_t epoch);

  const wire::RootKeys& keys_;
  unsigned epoch_bits_;
  Counters& counters_;
  mem::ZeroedArray<Session> sessions_;
  mem::ObjectPool<Awake> awake_;
  Spare spare_{};
  alignas(mem::kCacheLine) std::array<std::byte, wire::kLargestFrame> plain_{};
};

}  // namespace tern::transport
