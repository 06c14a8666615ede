#include "mempool/poison.hpp"

#include <rte_mbuf.h>

#include <algorithm>
#include <span>
#include <string_view>

namespace tern::mem {
namespace {

constexpr const char* kRing = "ring_mp_mc";
constexpr std::string_view kPoisoningRing = "tern_poisoning_ring";

const rte_mempool_ops& ring_handler() {
  static const rte_mempool_ops& ring =
      *std::ranges::find(rte_mempool_ops_table.ops, std::string_view(kRing),
                         [](const rte_mempool_ops& ops) { return std::string_view(ops.name); });
  return ring;
}

int put_poisoned(rte_mempool* pool, void* const* mbufs, unsigned count) {
  for ([[maybe_unused]] void* mbuf : std::span(mbufs, count)) {
    ASAN_POISON_MEMORY_REGION(static_cast<rte_mbuf*>(mbuf) + 1, pool->elt_size - sizeof(rte_mbuf));
  }
  return ring_handler().enqueue(pool, mbufs, count);
}

int get_unpoisoned(rte_mempool* pool, void** mbufs, unsigned count) {
  const int result = ring_handler().dequeue(pool, mbufs, count);
  for ([[maybe_unused]] void* mbuf : std::span(mbufs, result == 0 ? count : 0)) {
    ASAN_UNPOISON_MEMORY_REGION(mbuf, pool->elt_size);
  }
  return result;
}

const char* register_poisoning_ring() {
  rte_mempool_ops ops = ring_handler();
  ops.name[kPoisoningRing.copy(ops.name, sizeof ops.name - 1)] = '\0';
  ops.enqueue = put_poisoned;
  ops.dequeue = get_unpoisoned;
  rte_mempool_register_ops(&ops);
  return kPoisoningRing.begin();
}

}  // namespace

const char* pool_handler() {
  static const char* const name = kAddressSanitizer ? register_poisoning_ring() : kRing;
  return name;
}

}  // namespace tern::mem
