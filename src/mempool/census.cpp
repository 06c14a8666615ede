#include "mempool/census.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tern::mem {

void Census::add_pool(const rte_mempool* pool, std::uint64_t hidden) {
  Pool& known = pools_[pool];
  known.account.size = pool->size;
  known.account.in_use = rte_mempool_in_use_count(pool);
  known.hidden = hidden;
}

void Census::add_segment(Holder holder, const rte_mbuf* segment) {
  if (segment != nullptr) {
    sightings_.push_back({segment, holder, segment->pool});
  }
}

void Census::add(Holder holder, const rte_mbuf* packet) {
  for (; packet != nullptr; packet = packet->next) {
    add_segment(holder, packet);
  }
}

std::map<const rte_mempool*, Census::Account> Census::settle() {
  std::ranges::sort(sightings_, {},
                    [](const Sighting& each) { return std::pair(each.segment, each.holder); });
  const rte_mbuf* last = nullptr;
  for (const Sighting& each : sightings_) {
    add_count(each.holder, each.pool, std::exchange(last, each.segment) != each.segment ? 1 : 0);
  }
  std::map<const rte_mempool*, Account> accounts;
  for (const auto& [pool, known] : pools_) {
    if (known.account.size == 0) {
      continue;
    }
    Account& account = accounts[pool] = known.account;
    const std::uint64_t seen =
        std::accumulate(account.held.begin(), account.held.end(), std::uint64_t{0});
    const std::uint64_t unseen = account.in_use - std::min(account.in_use, seen);
    account.held[in_device] += std::min(unseen, known.hidden);
    account.elsewhere = unseen - std::min(unseen, known.hidden);
  }
  return accounts;
}

}  // namespace tern::mem
