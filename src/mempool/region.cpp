#include "mempool/region.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <tern/status.hpp>

namespace tern::mem {

Region::Region(std::size_t bytes)
    : data_(static_cast<std::byte*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      bytes_(bytes) {
  if (data_ == MAP_FAILED) {
    throw Error(Status::system_error,
                fmt::format("cannot reserve {} bytes of memory: lower eager_budget, "
                            "max_operations or max_peers, or raise `ulimit -v`",
                            bytes));
  }
}

Region::~Region() {
  munmap(data_, bytes_);
}

}  // namespace tern::mem
