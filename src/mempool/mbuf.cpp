#include "mempool/mbuf.hpp"

#include <fmt/core.h>
#include <rte_errno.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include <tern/status.hpp>

namespace tern::mem {
namespace {

constexpr unsigned kLargestCache = 256;

struct RetiredPools {
  std::mutex mutex;
  std::vector<rte_mempool*> pools;
};

// Never destroyed, since a static Context may go later than it would.
RetiredPools& retired() {
  static auto* const instance = new RetiredPools;
  return *instance;
}

}  // namespace

void free_returned_pools() {
  const std::lock_guard lock(retired().mutex);
  std::erase_if(retired().pools, [](rte_mempool* pool) {
    const bool whole = rte_mempool_full(pool) != 0;
    if (whole) {
      rte_mempool_free(pool);
    }
    return whole;
  });
}

MbufPool::MbufPool(unsigned count, std::size_t data_bytes, int socket)
    : pool_(rte_pktmbuf_pool_create(
          unique_name("pool").c_str(), count, std::min(kLargestCache, count / 32), 0,
          static_cast<std::uint16_t>(RTE_PKTMBUF_HEADROOM + data_bytes), socket)) {
  if (pool_ == nullptr) {
    throw_allocation_failure(fmt::format("a pool of {} mbufs", count));
  }
}

MbufPool::~MbufPool() {
  {
    const std::lock_guard lock(retired().mutex);
    retired().pools.push_back(pool_);
  }
  free_returned_pools();
}

std::string unique_name(std::string_view kind) {
  static std::atomic<unsigned> next;
  return fmt::format("tern_{}{}", kind, next++);
}

void throw_allocation_failure(std::string_view what) {
  throw Error(Status::system_error,
              fmt::format("cannot allocate {}: {}; give the EAL more memory (-m, or hugepages)",
                          what, rte_strerror(rte_errno)));
}

}  // namespace tern::mem
