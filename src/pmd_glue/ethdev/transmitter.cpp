#include "pmd_glue/ethdev/transmitter.hpp"

#include <algorithm>
#include <chrono>

namespace tern::link {
namespace {

// Some drivers refuse one packet for ever, and the rest would wait behind it.
constexpr Duration kRefusalPatience = std::chrono::milliseconds(250);
// IEEE 802's type for local experiments.
constexpr std::uint16_t kFillerType = 0x88b5;

}  // namespace

Transmitter::Transmitter(const Port& port, std::uint16_t index, PacketRing* to_application,
                         Counters& counters)
    : port_id_(port.id()),
      queue_(port.first_queue().value_or(0) + index),
      ring_(to_application),
      port_(port),
      counters_(counters) {}

void Transmitter::prepare_and_add(mem::Mbuf&& packet) {
  mem::Mbuf owned = std::move(packet);
  if (rte_mbuf* raw = owned.get(); rte_eth_tx_prepare(port_id_, queue_, &raw, 1) == 1) {
    add(std::move(owned));
  } else {
    ++counters_.link_dropped_send_error;
  }
}

[[gnu::noinline]] void Transmitter::handle_refusal(Time now) {
  refused_since_ = std::min(refused_since_, now);
  if (now - refused_since_ < kRefusalPatience) {
    return;
  }
  counters_.link_dropped_send_error += packets_.size();
  packets_.free_all();
  // Only a buffer that the application is waiting for is worth the disturbance.
  stopped_ = stopped_ || (pushed_at_ >= refused_since_ && port_.stop_transmit(queue_));
  if (stopped_ && port_.resume_transmit(queue_)) {
    stopped_ = false;
    ++counters_.link_resets;
  }
  refused_since_ = kNever;
}

// Drivers free sent mbufs only when they need the descriptors again. These fillers are addressed to
// the port itself, so a switch forwards them nowhere.
void Transmitter::push_out(const Interface& interface, const mem::MbufPool& pool, Time now) {
  if ((port_.offloads() & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) == 0) {
    return;
  }
  pushed_at_ = now;
  rte_eth_tx_done_cleanup(port_id_, queue_, 0);
  while (packets_.size() < Packets::kBurst && port_.driver().reach != Driver::Reach::by_copy) {
    mem::Mbuf filler = pool.allocate();
    if (!filler) {
      break;
    }
    filler.resize(RTE_ETHER_MIN_LEN - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    std::ranges::fill(filler.bytes(), std::byte{0});
    prepend_ethernet(filler, interface, interface.own.mac, kFillerType);
    add(std::move(filler));
  }
  flush(now);
}

}  // namespace tern::link
