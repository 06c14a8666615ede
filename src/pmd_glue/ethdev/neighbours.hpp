#pragma once

#include <rte_ether.h>

#include <cstddef>
#include <cstdint>

#include "mempool/datagram.hpp"
#include "pmd_glue/ethdev/packet.hpp"
#include "pmd_glue/lookup_table.hpp"

namespace tern::link {

/// The Ethernet addresses of neighbours. One in use is checked every few seconds, and forgotten if
/// it stops answering.
class Neighbours {
 public:
  /// Throws Error.
  Neighbours(std::size_t capacity, int socket) : table_(capacity, socket) {}

  enum class Ask : std::uint8_t { nobody, the_neighbour, everyone };
  struct Answer {
    /// Null until the neighbour has answered.
    const rte_ether_addr* mac = nullptr;
    /// Whom the caller should send a request now.
    Ask ask = Ask::nobody;
  };
  Answer resolve(const Ip& ip, Time now);

  [[nodiscard]] bool knows(const Ip& ip) {
    const Entry* entry = table_.find(ip);
    return entry != nullptr && entry->known;
  }

  /// Updates a known neighbour, or adds it if it addressed us (RFC 826).
  void learn(const Station& neighbour, bool addressed_us, Time now);

 private:
  struct Entry {
    rte_ether_addr mac{};
    bool known = false;
    std::uint8_t unanswered = 0;
    Time next_request{};
  };

  LookupTable<Ip, Entry> table_;
};

}  // namespace tern::link
