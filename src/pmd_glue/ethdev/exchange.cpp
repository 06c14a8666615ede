#include "pmd_glue/ethdev/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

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

mem::RingLevels Exchange::levels_of(std::size_t queue) const {
  mem::RingLevels levels;
  for (std::size_t to = 0; to < queues_; ++to) {
    if (const PacketRing* ring = between(queue, to)) {
      levels.push_back(ring->level(fmt::format("queue {} to {}", queue, to)));
    }
  }
  if (fed_[queue]) {
    levels.push_back(fed_[queue]->level(fmt::format("feed {}", queue)));
    levels.push_back(drained_[queue]->level(fmt::format("drain {}", queue)));
  }
  return levels;
}

mem::RingLevels Exchange::levels() const {
  mem::RingLevels levels;
  for (std::size_t queue = 0; queue < queues_; ++queue) {
    std::ranges::move(levels_of(queue), std::back_inserter(levels));
  }
  return levels;
}

std::uint64_t Exchange::packets_of(std::size_t queue) const {
  std::uint64_t packets = 0;
  for (const mem::RingLevel& level : levels_of(queue)) {
    packets += level.used;
  }
  return packets;
}

}  // namespace tern::link
