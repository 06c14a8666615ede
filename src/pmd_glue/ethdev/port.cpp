#include "pmd_glue/ethdev/port.hpp"

#include <fmt/core.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include <tern/status.hpp>

#include "pmd_glue/ethdev/steering.hpp"
#include "pmd_glue/ip.hpp"

namespace tern::link {
namespace {

constexpr std::uint16_t kDescriptors = 1024;
// Enough for both descriptor rings, af_xdp's fill queue, the bursts and the lcore caches.
constexpr unsigned kMbufs = 8191;
constexpr unsigned kLeastLentMbufs = 511;
constexpr std::size_t kEthernetOverhead =
    RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + (2 * RTE_VLAN_HLEN);

// How a port whose driver keeps its pools was set up.
struct Kept {
  std::uint16_t mtu;
  std::vector<std::shared_ptr<mem::MbufPool>> pools;
};

struct Registry {
  std::mutex mutex;
  struct Span {
    std::uint16_t port;
    unsigned first;
    unsigned end;
    bool operator==(const Span&) const = default;
  };
  std::vector<Span> claimed;
  std::map<std::uint16_t, Kept> kept;
};

// Never destroyed, since devices use the kept pools until the EAL is cleaned up.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

int forget_device(std::uint16_t id, rte_eth_event_type /*event*/, void* /*ours*/,
                  void* /*result*/) {
  const std::lock_guard lock(registry().mutex);
  registry().kept.erase(id);
  return 0;
}

std::string name_of(std::uint16_t id) {
  std::array<char, RTE_ETH_NAME_MAX_LEN> name{};
  rte_eth_dev_get_name_by_port(id, name.data());
  return name.data();
}

std::uint16_t find_port(std::string_view name) {
  std::string ports;
  for (std::uint16_t id = rte_eth_find_next(0); id < RTE_MAX_ETHPORTS;
       id = rte_eth_find_next(id + 1)) {
    if (name == name_of(id) || name == std::to_string(id)) {
      return id;
    }
    append_item(ports, fmt::format("{} ({})", id, name_of(id)));
  }
  throw Error(
      Status::invalid_argument,
      fmt::format("no DPDK port {}; {}", quoted(name),
                  ports.empty() ? "the EAL found none: give it --vdev or -a, before `--`; a "
                                  "PCI NIC must be bound to vfio-pci first"
                                : "the ports are " + ports));
}

rte_eth_dev_info info_of(std::uint16_t id) {
  rte_eth_dev_info info{};
  if (const int result = rte_eth_dev_info_get(id, &info); result != 0) {
    throw Error(Status::system_error,
                fmt::format("cannot query DPDK port {}: {}", name_of(id), rte_strerror(-result)));
  }
  return info;
}

// DPDK has no call for this, but gives a stopped port the burst function of an unused one.
bool is_started(std::uint16_t id) {
  const std::uint16_t last = RTE_MAX_ETHPORTS - 1;
  return rte_eth_dev_is_valid_port(last) != 0 ||
         rte_eth_fp_ops[id].rx_pkt_burst != rte_eth_fp_ops[last].rx_pkt_burst;
}

rte_eth_conf choose_configuration(const rte_eth_dev_info& info, const Driver& driver,
                                  const Port::Needs& needs) {
  rte_eth_conf conf{};
  conf.rxmode.mtu = needs.mtu.value_or(kUsualMtu);
  std::uint64_t receive = conf.rxmode.mtu > kUsualMtu ? RTE_ETH_RX_OFFLOAD_SCATTER : 0;
  std::uint64_t transmit = driver.reach != Driver::Reach::none ? RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0;
  if (!driver.is_virtual && needs.vlan != 0) {
    // A virtual function gets only the VLANs that it asks for.
    receive |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
  }
  if (!driver.is_virtual && needs.offloads) {
    receive |= (needs.ipv6 ? 0 : RTE_ETH_RX_OFFLOAD_IPV4_CKSUM) |
               (needs.vlan != 0 ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
    transmit |= (needs.ipv6 ? RTE_ETH_TX_OFFLOAD_UDP_CKSUM : RTE_ETH_TX_OFFLOAD_IPV4_CKSUM) |
                (needs.vlan != 0 ? RTE_ETH_TX_OFFLOAD_VLAN_INSERT : 0);
  }
  conf.rxmode.offloads = receive & info.rx_offload_capa;
  conf.txmode.offloads = transmit & info.tx_offload_capa;
  conf.rx_adv_conf.rss_conf.rss_hf = needs.queues > 1 ? rss_types(info, needs.ipv6) : 0;
  conf.rxmode.mq_mode =
      conf.rx_adv_conf.rss_conf.rss_hf != 0 ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE;
  return conf;
}

std::size_t buffer_bytes(std::uint16_t mtu, const Driver& driver) {
  // NICs take buffer sizes in KiB; af_xdp needs every byte that fits a page.
  const std::size_t unit = driver.umem_headroom != 0 ? RTE_CACHE_LINE_SIZE : 1024;
  return std::max<std::size_t>(
      RTE_MBUF_DEFAULT_DATAROOM,
      RTE_ALIGN_CEIL(mtu + kEthernetOverhead + driver.umem_headroom, unit));
}

}  // namespace

Port::Claim::Claim(std::uint16_t of_port, unsigned from, unsigned count)
    : port(of_port), first(from), end(from + count) {
  const std::lock_guard lock(registry().mutex);
  if (std::ranges::any_of(registry().claimed, [&](const Registry::Span& other) {
        return other.port == port && other.first < end && first < other.end;
      })) {
    throw Error(Status::invalid_argument,
                fmt::format("DPDK port {} is in use by another context", name_of(port)));
  }
  registry().claimed.push_back({port, first, end});
}

Port::Claim::~Claim() {
  const std::lock_guard lock(registry().mutex);
  std::erase(registry().claimed, Registry::Span{port, first, end});
}

Port::Port(std::string_view name, const Needs& needs)
    : id_(find_port(name)),
      is_ours_(true),
      first_queue_(0),
      claim_(id_, 0, RTE_MAX_QUEUES_PER_PORT),
      driver_(Driver::of(id_)),
      mtu_(needs.mtu.value_or(kUsualMtu)) {
  refuse_what_it_cannot_do(needs);
  if (driver_.taps_interface) {
    fit_kernel_interface(needs);
  }
  {
    const std::lock_guard lock(registry().mutex);
    const auto kept = registry().kept.find(id_);
    if (kept == registry().kept.end()) {
      set_up(needs);
      if (driver_.keeps_pools) {
        registry().kept[id_] = {mtu_, pools_};
        rte_eth_dev_callback_register(id_, RTE_ETH_EVENT_DESTROY, forget_device, nullptr);
      }
    } else if (kept->second.mtu >= mtu_ && kept->second.pools.size() == needs.queues) {
      pools_ = kept->second.pools;
    } else {
      refuse(
          fmt::format("its driver can be set up only once in a process, and it has mtu={} and "
                      "engines={}; keep to those",
                      kept->second.mtu, kept->second.pools.size()));
    }
  }
  read_back(needs);
  start(needs);
}

Port::Port(std::string_view name, const Needs& needs, const Loan& loan)
    : id_(find_port(name)),
      is_ours_(false),
      first_queue_(loan.first_queue),
      claim_(id_, first_queue_.value_or(0), first_queue_ ? needs.queues : 0),
      driver_(Driver::of(id_)) {
  const rte_eth_dev_info info = info_of(id_);
  const unsigned queues = std::min(info.nb_rx_queues, info.nb_tx_queues);
  if (queues < std::max(claim_.end, 1U)) {
    refuse(
        fmt::format("the application has set up {} queue pairs, and this needs {}; configure and "
                    "start the port first, or let Tern own it with ethdev:",
                    queues, std::max(claim_.end, 1U)));
  }
  if (first_queue_ && !is_started(id_)) {
    refuse("the application has not started it; do that first");
  }
  rte_mempool* pool = rte_mempool_lookup(loan.pool.c_str());
  if (pool == nullptr || pool->private_data_size < sizeof(rte_pktmbuf_pool_private)) {
    refuse(fmt::format("there is no mbuf pool {}; give pool= the name of the application's",
                       quoted(loan.pool)));
  }
  if ((pool->flags & (RTE_MEMPOOL_F_SP_PUT | RTE_MEMPOOL_F_SC_GET)) != 0) {
    refuse("Tern's threads use the pool too, so make it without SP_PUT and SC_GET");
  }
  if (pool->size < kLeastLentMbufs * needs.queues) {
    refuse(fmt::format("the pool has {} mbufs; give it at least {}", pool->size,
                       kLeastLentMbufs * needs.queues));
  }
  std::uint16_t port_mtu = 0;
  check(rte_eth_dev_get_mtu(id_, &port_mtu), "read the MTU of");
  const std::size_t room = rte_pktmbuf_data_room_size(pool);
  const std::size_t least = smallest_mtu(needs.ipv6);
  const std::size_t most =
      std::min<std::size_t>({port_mtu, kLargestMtu,
                             std::max(room, RTE_PKTMBUF_HEADROOM + kEthernetOverhead) -
                                 RTE_PKTMBUF_HEADROOM - kEthernetOverhead});
  mtu_ = needs.mtu.value_or(static_cast<std::uint16_t>(std::max(least, most)));
  if (mtu_ > most) {
    refuse(fmt::format("its MTU and the pool's mbufs allow an mtu of {}, not {}", most, mtu_));
  }
  pools_.assign(needs.queues, std::make_shared<mem::MbufPool>(pool));
  read_back(needs);
}

Port::~Port() {
  if (!is_ours_) {
    return;
  }
  // Stopping a memif port unmaps the rings under the other end's feet, so let that go idle first.
  // The driver also frees memory twice if both ends stop at once, so they wait for different times.
  if (driver_.name == "net_memif") {
    const bool is_server = driver_.args.contains("role=server");
    std::this_thread::sleep_for(std::chrono::milliseconds(is_server ? 100 : 50));
  }
  rte_eth_dev_stop(id_);
}

int Port::socket() const {
  return rte_eth_dev_socket_id(id_);
}

void Port::refuse_what_it_cannot_do(const Needs& needs) const {
  const rte_eth_dev_info info = info_of(id_);
  const std::uint32_t most_mtu = std::min<std::uint32_t>(
      info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
  const std::size_t in_a_page = 3400;
  if (const std::size_t most = driver_.umem_headroom != 0 ? in_a_page : most_mtu; mtu_ > most) {
    refuse(fmt::format("mtu={} is more than it can carry; the most is mtu={}", mtu_, most));
  }
  if (const unsigned most = std::min(info.max_rx_queues, info.max_tx_queues); needs.queues > most) {
    refuse(fmt::format("engines={} needs as many queue pairs, and it has {}; {}", needs.queues,
                       most, driver_.remedy.empty() ? "lower engines" : driver_.remedy));
  }
  if (driver_.umem_headroom != 0 && driver_.args.contains("busy_budget=0")) {
    refuse("with busy_budget=0 an empty poll can block for a second; leave that argument out");
  }
}

void Port::fit_kernel_interface(const Needs& needs) {
  const KernelInterface& kernel = kernel_.emplace(info_of(id_).if_index);
  if (!kernel.is_up()) {
    refuse(fmt::format("its interface is down; run `ip link set {} up`", kernel.name()));
  }
  if (const int most = kernel.mtu(); mtu_ > most) {
    if (needs.mtu || most < smallest_mtu(needs.ipv6)) {
      refuse(fmt::format("its interface has an MTU of {}; run `ip link set {} mtu {}`", most,
                         kernel.name(), mtu_));
    }
    mtu_ = static_cast<std::uint16_t>(most);
  }
  if (needs.vlan != 0) {
    kernel.accept_everything();
  } else if (needs.ipv6) {
    kernel.accept_all_multicast();
  }
}

void Port::set_up(const Needs& needs) {
  const rte_eth_conf conf = choose_configuration(info_of(id_), driver_, needs);
  const int configured = rte_eth_dev_configure(id_, needs.queues, needs.queues, &conf);
  if (configured == -EBUSY) {
    refuse("the application has started it; to share it, write guest: in place of ethdev:");
  }
  check(configured, "configure");
  std::uint16_t rx_descriptors = kDescriptors;
  std::uint16_t tx_descriptors = kDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &rx_descriptors, &tx_descriptors), "size");
  const auto node = static_cast<unsigned>(socket());
  for (std::uint16_t queue = 0; queue < needs.queues; ++queue) {
    pools_.push_back(std::make_shared<mem::MbufPool>(
        kMbufs, buffer_bytes(mtu_, driver_), socket(),
        driver_.has_virtual_addresses ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0));
    check(rte_eth_rx_queue_setup(id_, queue, rx_descriptors, node, nullptr, pools_.back()->get()),
          "set up a receive queue of");
    check(rte_eth_tx_queue_setup(id_, queue, tx_descriptors, node, nullptr),
          "set up a transmit queue of");
  }
}

void Port::start(const Needs& needs) {
  check(rte_eth_dev_start(id_), "start");
  // A driver that lacks one of these filters nothing.
  if (!driver_.is_virtual && needs.vlan != 0) {
    rte_eth_dev_vlan_filter(id_, needs.vlan, 1);
  }
  if (!driver_.is_virtual && needs.ipv6) {
    rte_eth_allmulticast_enable(id_);
  }
  if (needs.queues > 1) {
    steer_by_rss(id_, needs.queues, needs.ipv6);
  }
  // Negotiation can take most of a peer timeout. A port with no carrier may still get one later.
  if (rte_eth_link state{}; !driver_.is_virtual) {
    std::ignore = rte_eth_link_get(id_, &state);
  }
}

void Port::read_back(const Needs& needs) {
  check(rte_eth_macaddr_get(id_, &mac_), "read the address of");
  rte_eth_conf conf{};
  check(rte_eth_dev_conf_get(id_, &conf), "query");
  offloads_ = first_queue_ ? conf.txmode.offloads : 0;
  if (driver_.is_virtual || !needs.offloads) {
    offloads_ &= RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  }
  // Fast freeing ignores our references to attached segments.
  if ((conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0) {
    offloads_ &= ~RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  }
  rte_eth_rxq_info queue{};
  const bool tells = rte_eth_rx_queue_info_get(id_, first_queue_.value_or(0), &queue) == 0;
  queue_frames_ = tells && queue.nb_desc != 0 ? queue.nb_desc : kDescriptors;
  queue_frames_ = driver_.fixed_ring != 0 ? driver_.fixed_ring : queue_frames_;
}

unsigned Port::most_mbufs_in_driver() const {
  constexpr unsigned kFillQueue = 4096;
  return is_ours_ ? kDescriptors + std::max(kDescriptors, queue_frames_) +
                        (driver_.umem_headroom != 0 ? kFillQueue : 0)
                  : 0;
}

bool Port::stop_transmit(std::uint16_t queue) const {
  // Other queues may be in use at this moment.
  return is_ours_ && !driver_.is_virtual &&
         (rte_eth_dev_tx_queue_stop(id_, queue) == 0 ||
          (queues() == 1 && rte_eth_dev_stop(id_) == 0));
}

bool Port::resume_transmit(std::uint16_t queue) const {
  return is_started(id_) ? rte_eth_dev_tx_queue_start(id_, queue) == 0
                         : rte_eth_dev_start(id_) == 0;
}

void Port::check(int result, std::string_view doing) const {
  if (result != 0) {
    throw Error(
        Status::system_error,
        fmt::format("cannot {} DPDK port {} ({}): {}{}{}", doing, name_of(id_), driver_.name,
                    rte_strerror(-result), driver_.remedy.empty() ? "" : "; ", driver_.remedy));
  }
}

void Port::refuse(std::string_view problem) const {
  throw Error(Status::invalid_argument,
              fmt::format("DPDK port {} ({}): {}", name_of(id_), driver_.name, problem));
}

}  // namespace tern::link
