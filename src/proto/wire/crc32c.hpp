#pragma once

#include <cstdint>

#include "mempool/bytes.hpp"

namespace tern::wire {

/// CRC-32C (Castagnoli), as in iSCSI.
std::uint32_t crc32c(mem::Bytes bytes);

}  // namespace tern::wire
