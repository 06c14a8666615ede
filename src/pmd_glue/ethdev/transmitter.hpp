#pragma once

#include <rte_ethdev.h>

#include <cstddef>
#include <cstdint>

#include <tern/counters.hpp>

#include "mempool/datagram.hpp"
#include "pmd_glue/capture.hpp"
#include "pmd_glue/ethdev/exchange.hpp"
#include "pmd_glue/ethdev/packet.hpp"
#include "pmd_glue/ethdev/packets.hpp"
#include "pmd_glue/ethdev/port.hpp"

namespace tern::link {

/// Gets finished packets into one transmit queue, or into the ring that the application drains, and
/// copes with a device that refuses them or does not give them back.
class Transmitter {
 public:
  Transmitter(const Port& port, std::uint16_t index, PacketRing* to_application,
              Counters& counters);

  [[nodiscard]] std::size_t waiting() const { return packets_.size(); }
  [[nodiscard]] bool full() const { return packets_.full(); }

  /// It must not be full.
  void add(mem::Mbuf&& packet) {
    packets_.add(packet.release());
    if (capture::is_running()) [[unlikely]] {
      capture::add_ethernet(capture::Direction::out, packets_.all().last(1));
    }
  }
  /// For a packet that asks for offloads.
  void prepare_and_add(mem::Mbuf&& packet);

  [[gnu::always_inline]] void flush(Time now) {
    if (packets_.size() == 0) {
      return;
    }
    const std::size_t taken =
        ring_ == nullptr
            ? rte_eth_tx_burst(port_id_, queue_, packets_.all().data(), packets_.size())
            : ring_->push(packets_.all());
    packets_.forget_first(taken);
    if (taken != 0) [[likely]] {
      refused_since_ = kNever;
    } else {
      handle_refusal(now);
    }
  }

  /// Queue::push_out().
  void push_out(const Interface& interface, const mem::MbufPool& pool, Time now);

  void count_mbufs(mem::Census& census) const {
    packets_.count_mbufs(census, mem::Census::sending);
  }

 private:
  void handle_refusal(Time now);

  std::uint16_t port_id_;
  std::uint16_t queue_;
  PacketRing* ring_;
  Time refused_since_ = kNever;
  Packets packets_;
  Time pushed_at_ = Time::min();
  bool stopped_ = false;
  const Port& port_;
  Counters& counters_;
};

}  // namespace tern::link
