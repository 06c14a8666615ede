#pragma once

#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <tuple>

namespace tern::test {

/// Under mem::kAddressSanitizer, this is mostly the sanitizer's own.
inline std::uint64_t resident_bytes() {
  std::ignore = malloc_trim(0);
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<std::uint64_t>(getpagesize());
}

}  // namespace tern::test
