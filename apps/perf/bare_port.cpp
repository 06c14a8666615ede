#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "common/tool.hpp"
#include "perf/bare_wire.hpp"

namespace tern::perf {
namespace {

constexpr std::uint16_t kBurst = 32;
constexpr std::uint16_t kDescriptors = 1024;
constexpr unsigned kMbufs = 8191;
constexpr unsigned kCache = 256;

// af_xdp needs it to be one unbroken array.
rte_mempool* make_pool(std::size_t frame_bytes) {
  rte_pktmbuf_pool_private layout{};
  layout.mbuf_data_room_size = static_cast<std::uint16_t>(
      RTE_PKTMBUF_HEADROOM + RTE_ALIGN_CEIL(frame_bytes, RTE_MBUF_DEFAULT_DATAROOM));
  return rte_mempool_create("bare", kMbufs, unsigned{sizeof(rte_mbuf)} + layout.mbuf_data_room_size,
                            kCache, sizeof layout, rte_pktmbuf_pool_init, &layout, rte_pktmbuf_init,
                            nullptr, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

class BarePort final : public BareWire {
 public:
  BarePort(const std::string& device, std::uint16_t mtu) {
    if (rte_eth_dev_get_port_by_name(device.c_str(), &port_) != 0) {
      apps::usage_error("--bare: the EAL has no device of that name");
    }
    burst = kBurst;
    largest_frame = std::size_t{mtu} + RTE_ETHER_HDR_LEN;
    // Some drivers use it until the EAL is cleaned up, so it is not freed.
    pool_ = make_pool(largest_frame);
    rte_eth_conf conf{};
    conf.rxmode.mtu = mtu;
    const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(port_));
    if (pool_ == nullptr || rte_eth_dev_configure(port_, 1, 1, &conf) != 0 ||
        rte_eth_rx_queue_setup(port_, 0, kDescriptors, socket, nullptr, pool_) != 0 ||
        rte_eth_tx_queue_setup(port_, 0, kDescriptors, socket, nullptr) != 0 ||
        rte_eth_dev_start(port_) != 0) {
      throw std::runtime_error(
          "--bare: cannot start the port; it must be another than --link's and take the MTU, "
          "and the EAL needs memory for both");
    }
  }
  ~BarePort() override { rte_eth_dev_stop(port_); }
  BarePort(const BarePort&) = delete;
  BarePort& operator=(const BarePort&) = delete;

  bool prepare(std::span<Frame> frames) override {
    if (rte_pktmbuf_alloc_bulk(pool_, outgoing_.data(), static_cast<unsigned>(frames.size())) !=
        0) {
      return false;
    }
    unsent_ = std::span(outgoing_).first(frames.size());
    for (std::size_t i = 0; i < frames.size(); ++i) {
      rte_mbuf* mbuf = unsent_[i];
      mbuf->pkt_len = mbuf->data_len = static_cast<std::uint16_t>(frames[i].size());
      frames[i] = bytes_of(mbuf);
    }
    return true;
  }

  bool send() override {
    unsent_ = unsent_.subspan(
        rte_eth_tx_burst(port_, 0, unsent_.data(), static_cast<std::uint16_t>(unsent_.size())));
    return unsent_.empty();
  }

  std::span<const Frame> receive() override {
    if (received_ != 0) {
      rte_pktmbuf_free_bulk(incoming_.data(), received_);
    }
    received_ = rte_eth_rx_burst(port_, 0, incoming_.data(), kBurst);
    std::transform(incoming_.begin(), incoming_.begin() + received_, frames_.begin(), bytes_of);
    return std::span(frames_).first(received_);
  }

 private:
  static Frame bytes_of(rte_mbuf* mbuf) {
    return {rte_pktmbuf_mtod(mbuf, std::byte*), mbuf->data_len};
  }

  std::uint16_t port_ = 0;
  std::uint16_t received_ = 0;
  rte_mempool* pool_;
  std::span<rte_mbuf*> unsent_;
  std::array<rte_mbuf*, kBurst> outgoing_{};
  std::array<rte_mbuf*, kBurst> incoming_{};
  std::array<Frame, kBurst> frames_;
};

}  // namespace

std::unique_ptr<BareWire> open_bare_port(const std::string& device, std::uint16_t mtu) {
  return std::make_unique<BarePort>(device, mtu);
}

}  // namespace tern::perf
