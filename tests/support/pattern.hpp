#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace tern::test {

using Buffer = std::vector<std::byte>;

/// Bytes that differ with the seed and with their offset.
inline Buffer pattern(std::size_t size, std::uint64_t seed) {
  Buffer bytes(size);
  std::uint64_t word = seed;
  for (std::size_t at = 0; at < size; at += sizeof word) {
    word = (word * 6364136223846793005U) + 1442695040888963407U;
    const std::uint64_t mixed = word ^ (word >> 32U);
    std::memcpy(&bytes[at], &mixed, std::min(sizeof mixed, size - at));
  }
  return bytes;
}

/// Spaces between bytes are skipped.
inline Buffer from_hex(std::string_view hex) {
  Buffer bytes;
  for (; !hex.empty(); hex.remove_prefix(hex[0] == ' ' ? 1 : 2)) {
    if (hex[0] != ' ') {
      bytes.push_back(
          static_cast<std::byte>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16)));
    }
  }
  return bytes;
}

}  // namespace tern::test
