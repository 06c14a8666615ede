#include "pmd_glue/ethdev/exchange.hpp"

#include <algorithm>

namespace tern::link {

PacketRing::~PacketRing() {
  for (rte_mbuf* packet = nullptr; pop({&packet, 1}) != 0;) {
    rte_pktmbuf_free(packet);
  }
}

std::size_t PacketRing::push(std::span<rte_mbuf* const> packets) {
  return ring_.produce(packets.size(), [&](std::span<rte_mbuf*> slots) {
    std::ranges::copy(packets.first(slots.size()), slots.begin());
    packets = packets.subspan(slots.size());
  });
}

Exchange::Exchange(const Port& port) : queues_(port.queues()) {
  const auto ring_if = [&](bool needed) {
    return needed ? std::make_unique<PacketRing>(port.socket()) : nullptr;
  };
  for (std::size_t from = 0; from < queues_; ++from) {
    for (std::size_t to = 0; to < queues_; ++to) {
      between_.push_back(ring_if(from != to));
    }
    fed_.push_back(ring_if(!port.first_queue()));
    drained_.push_back(ring_if(!port.first_queue()));
  }
}

}  // namespace tern::link
