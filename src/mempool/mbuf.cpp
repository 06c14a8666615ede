#include "mempool/mbuf.hpp"

#include <fmt/core.h>
#include <rte_errno.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include <tern/status.hpp>

#include "mempool/poison.hpp"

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

// Frees the pool if it fails.
bool fill(rte_mempool* pool, rte_pktmbuf_pool_private& layout) {
  int result = rte_mempool_set_ops_byname(pool, pool_handler(), nullptr);
  if (result == 0) {
    rte_pktmbuf_pool_init(pool, &layout);
    result = rte_mempool_populate_default(pool);
  }
  if (result < 0) {
    rte_mempool_free(pool);
    rte_errno = -result;
    return false;
  }
  rte_mempool_obj_iter(pool, rte_pktmbuf_init, nullptr);
  return true;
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

MbufPool::MbufPool(unsigned count, std::size_t data_bytes, int socket, unsigned flags) {
  rte_pktmbuf_pool_private layout{};
  layout.mbuf_data_room_size = static_cast<std::uint16_t>(RTE_PKTMBUF_HEADROOM + data_bytes);
  // A cache would keep freed mbufs from being poisoned.
  pool_ = rte_mempool_create_empty(
      unique_name("pool").c_str(), count, unsigned{sizeof(rte_mbuf)} + layout.mbuf_data_room_size,
      kAddressSanitizer ? 0 : std::min(kLargestCache, count / 32), sizeof layout, socket, flags);
  if (pool_ == nullptr || !fill(pool_, layout)) {
    throw_allocation_failure(fmt::format("a pool of {} mbufs", count));
  }
}

MbufPool::~MbufPool() {
  if (owned_) {
    const std::lock_guard lock(retired().mutex);
    retired().pools.push_back(pool_);
  }
  free_returned_pools();
}

std::vector<std::span<std::byte>> memory_of(rte_mempool* pool) {
  using Run = std::span<std::byte>;
  std::vector<Run> chunks;
  const auto add = [](rte_mempool*, void* list, rte_mempool_memhdr* chunk, unsigned) {
    static_cast<std::vector<Run>*>(list)->emplace_back(static_cast<std::byte*>(chunk->addr),
                                                       chunk->len);
  };
  rte_mempool_mem_iter(pool, add, &chunks);
  std::ranges::sort(chunks, {}, &Run::data);
  // Without hugepages there is a chunk for each page.
  std::vector<Run> runs;
  for (const Run chunk : chunks) {
    if (!runs.empty() && runs.back().data() + runs.back().size() == chunk.data()) {
      runs.back() = {runs.back().data(), runs.back().size() + chunk.size()};
    } else {
      runs.push_back(chunk);
    }
  }
  return runs;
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
