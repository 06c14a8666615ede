#include <fmt/core.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_ring.h>

#include <array>
#include <vector>

#include <tern/eal.hpp>
#include <tern/status.hpp>

#include "lcore/eal.hpp"
#include "mempool/mbuf.hpp"

namespace tern {

struct RingPortPair::Ports {
  static constexpr unsigned kSlots = 2048;

  Ports() = default;
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;

  ~Ports() {
    for (const int id : ids) {
      if (rte_eth_dev_info info{};
          id >= 0 && rte_eth_dev_info_get(static_cast<std::uint16_t>(id), &info) == 0) {
        rte_dev_remove(info.device);
      }
    }
    for (rte_ring* ring : rings) {
      for (void* packet = nullptr; ring != nullptr && rte_ring_dequeue(ring, &packet) == 0;) {
        rte_pktmbuf_free(static_cast<rte_mbuf*>(packet));
      }
      rte_ring_free(ring);
    }
    mem::free_returned_pools();
  }

  /// Those that end 0 receives from, then those of end 1.
  std::vector<rte_ring*> rings;
  std::array<int, 2> ids{-1, -1};
};

RingPortPair::RingPortPair(unsigned queues) : ports_(std::make_unique<Ports>()) {
  if (queues == 0 || queues > RTE_PMD_RING_MAX_RX_RINGS) {
    throw Error(Status::invalid_argument, "a ring port has from 1 to 16 queues");
  }
  lcore::ensure_eal();
  ports_->rings.resize(std::size_t{2} * queues);
  for (rte_ring*& ring : ports_->rings) {
    ring = rte_ring_create(mem::unique_name("wire").c_str(), Ports::kSlots, SOCKET_ID_ANY,
                           RING_F_SP_ENQ | RING_F_SC_DEQ);
    if (ring == nullptr) {
      mem::throw_allocation_failure("a ring port pair");
    }
  }
  for (unsigned end = 0; end < 2; ++end) {
    ports_->ids.at(end) = rte_eth_from_rings(
        mem::unique_name("end").c_str(), &ports_->rings.at(end * queues), queues,
        &ports_->rings.at((1 - end) * queues), queues, static_cast<unsigned>(SOCKET_ID_ANY));
    if (ports_->ids.at(end) < 0) {
      mem::throw_allocation_failure("a ring port pair");
    }
  }
}

RingPortPair::~RingPortPair() = default;

std::string RingPortPair::link(unsigned end) const {
  return fmt::format("ethdev:{},ip=192.0.2.{}/24", ports_->ids.at(end), end + 1);
}

}  // namespace tern
