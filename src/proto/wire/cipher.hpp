#pragma once

#include <array>
#include <cstddef>

#include "mempool/bytes.hpp"
#include "proto/wire/keys.hpp"

namespace tern::wire {

/// AES-128-GCM under one expanded key.
class Cipher {
 public:
  using Iv = std::array<std::byte, 12>;

  /// Call at set-up, before any is keyed. Throws Error.
  static void prepare();

  void set_key(const FrameKey& key);

  /// Writes the cipher text to `out`, which may be where `plain` is, and then the tag.
  void encrypt(const Iv& iv, mem::Bytes associated, mem::Bytes plain, std::byte* out) const;
  /// `sealed` ends in the tag. If this returns false, `out` holds nothing of use.
  [[nodiscard]] bool decrypt(const Iv& iv, mem::Bytes associated, mem::Bytes sealed,
                             std::byte* out) const;

 private:
  alignas(64) std::array<std::byte, 1024> expanded_;
};

}  // namespace tern::wire
