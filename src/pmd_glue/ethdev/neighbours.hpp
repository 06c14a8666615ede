#pragma once

#include <rte_ether.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "mempool/datagram.hpp"
#include "pmd_glue/ethdev/packet.hpp"

struct rte_hash;  // NOLINT(readability-identifier-naming)

namespace tern::link {

/// The ARP cache. It has a fixed size; when it is full, entries make way in turn.
class Neighbours {
 public:
  /// Throws Error.
  explicit Neighbours(std::size_t capacity);

  struct Answer {
    /// Null until the neighbour has answered.
    const rte_ether_addr* mac = nullptr;
    /// The caller should send a request now: the address is unknown, or due for a check.
    bool ask = false;
  };
  Answer resolve(Ipv4 ip, Time now);

  /// Updates a known neighbour, or adds it if it addressed us (RFC 826).
  void learn(const Station& neighbour, bool addressed_us, Time now);

 private:
  struct Entry {
    Station station;
    bool known = false;
    Time next_request{};
  };

  [[nodiscard]] Entry* find(Ipv4 ip);
  Entry& add(Ipv4 ip);

  std::unique_ptr<rte_hash, void (*)(rte_hash*)> table_;
  std::vector<Entry> entries_;
  std::size_t next_victim_ = 0;
};

}  // namespace tern::link
