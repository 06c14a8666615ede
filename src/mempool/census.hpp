#pragma once

#include <rte_mbuf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace tern::mem {

/// Says where each pool's mbufs are. Holders report to it while their engines are paused.
class Census {
 public:
  /// An mbuf with several holders counts for the first of them here.
  enum Holder : std::uint8_t { lent, attached, receiving, sending, in_rings, in_device, kHolders };

  struct Account {
    std::uint64_t size = 0;
    std::uint64_t in_use = 0;
    std::array<std::uint64_t, kHolders> held{};
    /// In use, and with no holder that we know of.
    std::uint64_t elsewhere = 0;
  };

  /// `hidden` is how many of its mbufs a driver may hold without saying which.
  void add_pool(const rte_mempool* pool, std::uint64_t hidden = 0);

  /// These take null too.
  void add_segment(Holder holder, const rte_mbuf* segment);
  void add(Holder holder, const rte_mbuf* packet);
  void add_count(Holder holder, const rte_mempool* pool, std::uint64_t count) {
    pools_[pool].account.held[holder] += count;
  }

  /// Once everything is added. The engines may be running again.
  [[nodiscard]] std::map<const rte_mempool*, Account> settle();

 private:
  struct Sighting {
    const rte_mbuf* segment;
    Holder holder;
    const rte_mempool* pool;
  };
  struct Pool {
    Account account;
    std::uint64_t hidden = 0;
  };

  std::vector<Sighting> sightings_;
  std::map<const rte_mempool*, Pool> pools_;
};

}  // namespace tern::mem
