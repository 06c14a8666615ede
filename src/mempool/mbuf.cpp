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

MbufPool::MbufPool(unsigned count, std::size_t data_bytes, int socket, unsigned flags) {
  rte_pktmbuf_pool_private layout{};
  layout.mbuf_data_room_size = static_cast<std::uint16_t>(RTE_PKTMBUF_HEADROOM + data_bytes);
  pool_ = rte_mempool_create(
      unique_name("pool").c_str(), count, unsigned{sizeof(rte_mbuf)} + layout.mbuf_data_room_size,
      std::min(kLargestCache, count / 32), sizeof layout, rte_pktmbuf_pool_init, &layout,
      rte_pktmbuf_init, nullptr, socket, flags);
  if (pool_ == nullptr) {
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
