#include "mempool/region.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>

#include <tern/status.hpp>

namespace tern::mem {

namespace {

constexpr std::size_t kPage = 4096;

// A region's first bytes are its busiest. At the start of a page, all would want the same cache
// sets.
std::size_t next_offset() {
  constexpr std::size_t kStep = 320;
  static std::atomic<std::size_t> regions;
  return regions++ * kStep % kPage;
}

}  // namespace

Region::Region(std::size_t bytes) : bytes_(bytes + kPage) {
  void* const start = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    throw Error(Status::system_error,
                fmt::format("cannot reserve {} bytes of memory: lower eager_budget, "
                            "max_operations or max_peers, or raise `ulimit -v`",
                            bytes));
  }
  data_ = static_cast<std::byte*>(start) + next_offset();
}

Region::~Region() {
  munmap(data_ - (reinterpret_cast<std::uintptr_t>(data_) % kPage), bytes_);
}

}  // namespace tern::mem
