#pragma once

#include <gtest/gtest.h>
#include <rte_ethdev.h>

#include <string>
#include <vector>

#include "pmd_glue/ethdev/packet.hpp"
#include "support/pattern.hpp"
#include "support/wires.hpp"

namespace tern::test {

/// A ring port that a test sets up and drives by hand, as an application would.
class FarPort {
 public:
  explicit FarPort(const std::string& number, std::uint16_t queues = 1)
      : id_(static_cast<std::uint16_t>(std::stoi(number))) {
    const rte_eth_conf conf{};
    int result = rte_eth_dev_configure(id_, queues, queues, &conf);
    for (std::uint16_t queue = 0; queue < queues; ++queue) {
      result |= rte_eth_rx_queue_setup(id_, queue, 1024, 0, nullptr, pool_.get()) |
                rte_eth_tx_queue_setup(id_, queue, 1024, 0, nullptr);
    }
    EXPECT_EQ(result | rte_eth_dev_start(id_), 0);
  }
  ~FarPort() { rte_eth_dev_stop(id_); }
  FarPort(const FarPort&) = delete;
  FarPort& operator=(const FarPort&) = delete;

  [[nodiscard]] std::uint16_t id() const { return id_; }
  [[nodiscard]] const mem::MbufPool& pool() const { return pool_; }

  /// The packet that `write(mem::Mbuf&)` makes.
  template <class Write>
  [[nodiscard]] Buffer make(Write write) const {
    mem::Mbuf packet = pool().allocate();
    write(packet);
    return {packet.bytes().begin(), packet.bytes().end()};
  }

  /// From port 5000.
  [[nodiscard]] Buffer udp(const link::Interface& from, const Address& to,
                           std::size_t payload) const {
    mem::Mbuf packet = to_mbuf(pattern(payload, payload));
    link::HeaderTemplate(from, {}, to.ip).prepend_to(packet, {to, 5000});
    return {packet.bytes().begin(), packet.bytes().end()};
  }

  [[nodiscard]] mem::Mbuf to_mbuf(const Buffer& bytes) const {
    mem::Mbuf packet = pool().allocate();
    packet.resize(bytes.size());
    mem::copy(packet.data(), bytes);
    return packet;
  }

  void put(const Buffer& bytes, std::uint16_t queue = 0) const {
    rte_mbuf* raw = to_mbuf(bytes).release();
    EXPECT_EQ(rte_eth_tx_burst(id(), queue, &raw, 1), 1);
  }

  [[nodiscard]] std::vector<Buffer> take(std::uint16_t queue = 0) const {
    std::vector<Buffer> packets;
    for (rte_mbuf* raw = nullptr; rte_eth_rx_burst(id(), queue, &raw, 1) == 1;) {
      const mem::Mbuf packet(raw);
      packets.emplace_back(packet.bytes().begin(), packet.bytes().end());
    }
    return packets;
  }

 private:
  std::uint16_t id_;
  mem::MbufPool pool_{8191, RTE_MBUF_DEFAULT_DATAROOM, SOCKET_ID_ANY};
};

}  // namespace tern::test
