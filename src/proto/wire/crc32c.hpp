#pragma once

#include <cstdint>

#include "mempool/bytes.hpp"

namespace tern::wire {

/// CRC-32C (Castagnoli), as in iSCSI. `before` is that of the bytes that precede these.
std::uint32_t crc32c(mem::Bytes bytes, std::uint32_t before = 0);

}  // namespace tern::wire
