// Lets AddressSanitizer see into pools. In other builds this costs nothing.
#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>
#include <cstring>

namespace tern::mem {

#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool kAddressSanitizer = true;
#elif defined(__clang__)
inline constexpr bool kAddressSanitizer = __has_feature(address_sanitizer);
#else
inline constexpr bool kAddressSanitizer = false;
#endif

/// The poisoned bytes after each block of a pool.
inline constexpr std::size_t kRedZone = kAddressSanitizer ? 64 : 0;

/// Opens what a pool hands out. It fills it with ever different junk, so that reading it unwritten
/// changes a run.
inline void unpoison(void* block, std::size_t bytes) {
  if constexpr (kAddressSanitizer) {
    thread_local unsigned char junk = 0;
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    std::memset(block, ++junk, bytes);
  }
}

/// Names the rte_mempool handler for mbufs. Under the sanitizer it poisons the buffers of free
/// ones, whoever frees them.
const char* pool_handler();

}  // namespace tern::mem
