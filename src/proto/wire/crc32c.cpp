#include "proto/wire/crc32c.hpp"

#include <isa-l/crc.h>
#include <rte_hash_crc.h>

namespace tern::wire {

// ISA-L is the faster on long runs, but slow to start.
[[gnu::flatten, gnu::hot]] std::uint32_t crc32c(mem::Bytes bytes, std::uint32_t before) {
  constexpr std::size_t kLong = 256;
  std::uint32_t crc = ~before;
  if (bytes.size() >= kLong) {
    auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
    return ~crc32_iscsi(data, static_cast<int>(bytes.size()), crc);
  }
  // The constant length lets the inner loop unroll.
  constexpr std::uint32_t kStride = 32;
  for (; bytes.size() >= kStride; bytes = bytes.subspan(kStride)) {
    crc = rte_hash_crc(bytes.data(), kStride, crc);
  }
  return ~rte_hash_crc(bytes.data(), static_cast<std::uint32_t>(bytes.size()), crc);
}

}  // namespace tern::wire
