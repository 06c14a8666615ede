#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tern/address.hpp>

struct rte_eth_rxtx_callback;

namespace tern::perf {

/// Where a worker's connection of this number leads. Number 0 leads to the peer's real address.
inline Address alias_of(const Address& peer, std::size_t number) {
  return {peer.ip, static_cast<std::uint16_t>(peer.port ^ number)};
}

/// Lets two workers have many connections. It rewrites the UDP ports on one DPDK port, so that each
/// worker sees the other at its aliases. A worker for every peer would not fit one CPU's caches.
class Nat {
 public:
  /// `link` is the open one that `own` is on. Throws.
  Nat(const std::string& link, const Address& own, const Address& peer, std::size_t aliases);
  ~Nat();
  Nat(const Nat&) = delete;
  Nat& operator=(const Nat&) = delete;

 private:
  std::uint16_t port_ = 0;
  /// For each queue.
  std::vector<const rte_eth_rxtx_callback*> on_receive_;
  std::vector<const rte_eth_rxtx_callback*> on_transmit_;
};

}  // namespace tern::perf
