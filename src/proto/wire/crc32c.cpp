#include "proto/wire/crc32c.hpp"

#include <isa-l/crc.h>
#include <rte_hash_crc.h>

namespace tern::wire {

namespace {

constexpr std::size_t kBlock = 256;

[[gnu::always_inline]] inline std::uint32_t finish(mem::Bytes rest, std::uint32_t crc) {
  // The constant length lets the inner loop unroll.
  constexpr std::uint32_t kStride = 32;
  for (; rest.size() >= kStride; rest = rest.subspan(kStride)) {
    crc = rte_hash_crc(rest.data(), kStride, crc);
  }
  return ~rte_hash_crc(rest.data(), static_cast<std::uint32_t>(rest.size()), crc);
}

[[gnu::noinline, gnu::hot]] std::uint32_t long_crc(mem::Bytes bytes, std::uint32_t crc) {
  const std::size_t bulk = bytes.size() / kBlock * kBlock;
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return finish(bytes.subspan(bulk), crc32_iscsi(data, static_cast<int>(bulk), crc));
}

}  // namespace

// ISA-L is fastest on whole blocks and slow on what is left, where the CRC instruction is quick.
[[gnu::flatten, gnu::hot]] std::uint32_t crc32c(mem::Bytes bytes, std::uint32_t before) {
  return bytes.size() < kBlock ? finish(bytes, ~before) : long_crc(bytes, ~before);
}

}  // namespace tern::wire
