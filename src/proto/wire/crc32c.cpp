#include "proto/wire/crc32c.hpp"

#include <isa-l/crc.h>
#include <rte_hash_crc.h>

namespace tern::wire {

// ISA-L is fastest on whole 256-byte blocks and slow on what is left, where the CRC instruction
// is quick.
std::uint32_t crc32c(mem::Bytes bytes) {
  constexpr std::size_t kBlock = 256;
  const std::size_t bulk = bytes.size() / kBlock * kBlock;
  std::uint32_t crc = ~0U;
  if (bulk != 0) {
    auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
    crc = crc32_iscsi(data, static_cast<int>(bulk), crc);
  }
  return ~rte_hash_crc(bytes.data() + bulk, static_cast<std::uint32_t>(bytes.size() - bulk), crc);
}

}  // namespace tern::wire
