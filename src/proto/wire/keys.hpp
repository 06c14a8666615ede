// The keys that come from a shared secret. docs/protocol.md is the specification.
#pragma once

#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/utils.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "mempool/bytes.hpp"

namespace tern::wire {

using Nonce = std::array<std::byte, 16>;
using AuthTag = std::array<std::byte, 16>;
using FrameKey = std::array<std::byte, 16>;

/// Takes the same time wherever they differ.
bool tags_match(const AuthTag& tag, const std::byte* other);

template <class T>
void wipe(T& value) {
  sodium_memzero(&value, sizeof value);
}

template <class T>
struct Wiped : T {
  ~Wiped() { wipe(static_cast<T&>(*this)); }
};

/// HKDF-SHA256 (RFC 5869). Throws Error.
void hkdf(mem::Bytes salt, mem::Bytes secret, mem::Bytes info, std::span<std::byte> out);

/// Only making one allocates, so engines can use it.
class RootKeys {
 public:
  /// Throws Error.
  explicit RootKeys(mem::Bytes secret);

  /// For frames that no connection's key covers.
  [[nodiscard]] AuthTag sign(std::initializer_list<mem::Bytes> parts) const;
  [[nodiscard]] FrameKey frame_key(const Nonce& sender, const Nonce& receiver,
                                   std::uint64_t epoch) const;

 private:
  Wiped<crypto_auth_hmacsha256_state> signing_{};
  Wiped<crypto_auth_hmacsha256_state> deriving_{};
};

}  // namespace tern::wire
