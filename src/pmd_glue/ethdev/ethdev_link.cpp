#include "pmd_glue/ethdev/ethdev_link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "pmd_glue/ethdev/dma.hpp"
#include "pmd_glue/ethdev/ethdev_queue.hpp"

namespace tern::link {
namespace {

constexpr unsigned kQuickPolls = 32;
constexpr std::size_t kSpareNeighbours = 64;

class EthdevLink final : public Link {
 public:
  EthdevLink(std::unique_ptr<Port> port, const Interface& interface, std::size_t neighbours)
      : port_(std::move(port)), interface_(interface), exchange_(*port_), neighbours_(neighbours) {
    interface_.own.mac = port_->mac();
    interface_.offloads = port_->offloads();
    mapped.set_threshold(port_->driver().attach_from);
  }

  [[nodiscard]] Shape shape() const override {
    const Driver& driver = port_->driver();
    const bool direct = port_->first_queue().has_value();
    return {.address = interface_.address(),
            .traits = {static_cast<std::uint16_t>(port_->mtu() -
                                                  ip_and_udp_bytes(interface_.address())),
                       port_->queue_frames(), driver.taps_interface, driver.queue_target()},
            .burst = Packets::kBurst,
            .header_bytes = interface_.header_bytes(),
            .quick_polls = direct && !driver.polls_by_system_call ? kQuickPolls : 1,
            .subnet_bits = interface_.gateway ? interface_.prefix_bits : std::uint8_t{0},
            .socket = port_->socket(),
            .pool_sharers = port_->is_ours() ? 1U : port_->queues(),
            .pool_holders = port_->queues()};
  }

  std::unique_ptr<Queue> open_queue(Counters& counters) override {
    return std::make_unique<EthdevQueue>(*port_, queues_opened_++, interface_, exchange_,
                                         neighbours_, counters);
  }

  [[nodiscard]] Health health() const override {
    rte_eth_stats stats{};
    if (port_->is_ours()) {
      rte_eth_stats_get(port_->id(), &stats);
    }
    return {fmt::format("port {} ({})", port_->id(), port_->driver().name),
            exchange_.has_carrier,
            stats.imissed,
            stats.rx_nombuf,
            stats.ierrors,
            stats.oerrors};
  }
  [[nodiscard]] mem::RingLevels rings() const override { return exchange_.levels(); }

  std::unique_ptr<Mapping> map(mem::Bytes memory) override { return map_for_port(*port_, memory); }

  std::size_t feed(std::span<rte_mbuf*> packets) override {
    if (port_->first_queue()) {
      return packets.size();
    }
    const auto rest =
        std::ranges::remove_if(packets, [&](rte_mbuf* packet) { return take(packet); });
    return packets.size() - rest.size();
  }

  std::size_t drain(std::span<rte_mbuf*> room) override {
    std::size_t count = 0;
    for (std::size_t i = 0; !port_->first_queue() && i < port_->queues() && count < room.size();
         ++i) {
      next_drained_ = (next_drained_ + 1) % port_->queues();
      count += exchange_.to_application(next_drained_)->pop(room.subspan(count));
    }
    return count;
  }

 private:
  // Whether the packet is ours, and has been taken. The application may share our address, so it
  // keeps the discovery messages, of which we take a copy.
  bool take(rte_mbuf* packet) {
    Incoming message;
    const PacketKind kind = classify_chain(*packet, message);
    if (kind == PacketKind::udp) {
      const bool ours = exchange_.bound[message.to_port].load(std::memory_order_relaxed);
      if (ours) {
        pass_on(packet, home_of(message.to_port, port_->queues()));
      }
      return ours;
    }
    if (kind == PacketKind::icmp && is_echo_request(message, interface_)) {
      pass_on(packet, 0);
      return true;
    }
    if (const auto discovery = read_discovery(kind, *packet, message, interface_);
        discovery &&
        (discovery->target == interface_.own.ip || discovery->target == discovery->sender.ip)) {
      pass_on(rte_pktmbuf_copy(packet, port_->pool(0).get(), 0, UINT32_MAX), 0);
    }
    return false;
  }

  // Another's packet must stay as it is, so a chain is read in a copy.
  PacketKind classify_chain(const rte_mbuf& packet, Incoming& message) {
    if (packet.nb_segs == 1) [[likely]] {
      return classify(packet, interface_, message);
    }
    flat_copy_ = mem::Mbuf(rte_pktmbuf_copy(&packet, port_->pool(0).get(), 0, UINT32_MAX));
    return flat_copy_ && flat_copy_.get()->nb_segs == 1
               ? classify(*flat_copy_.get(), interface_, message)
               : PacketKind::foreign;
  }

  void pass_on(rte_mbuf* packet, std::size_t queue) {
    if (packet == nullptr || exchange_.from_application(queue)->push({&packet, 1}) == 0) {
      rte_pktmbuf_free(packet);
      exchange_.overflows.fetch_add(1, std::memory_order_relaxed);
    }
  }

  std::unique_ptr<Port> port_;
  Interface interface_;
  Exchange exchange_;
  std::size_t neighbours_;
  std::uint16_t queues_opened_ = 0;
  // The application's thread's.
  std::size_t next_drained_ = 0;
  mem::Mbuf flat_copy_;
};

bool is_link_local(const Ip& ip) {
  return ip[0] == 0xfe && (ip[1] & 0xc0U) == 0x80;
}

Interface take_interface(OptionList& options) {
  const std::string text = options.take("ip").value_or("");
  const auto slash = static_cast<std::size_t>(std::ranges::find(text, '/') - text.begin());
  const std::optional<Address> address = parse_ip(text.substr(0, slash));
  const auto bits = parse_number<unsigned>(text.substr(std::min(slash + 1, text.size())));
  const unsigned all_bits = address && !address->is_ipv4() ? 128 : 32;
  if (!address || !address->is_host() || !bits || *bits > all_bits) {
    options.fail("it needs ip=A.B.C.D/N, with N from 0 to 32, or an IPv6 address with N to 128");
  }
  Interface interface{.own = {.ip = address->ip},
                      .ipv6 = !address->is_ipv4(),
                      .prefix_bits = static_cast<std::uint8_t>(128 - all_bits + *bits)};
  if (!interface.ipv6 && *bits < 31 && (rte_be_to_cpu_32(address->ipv4()) + 1) << *bits == 0) {
    options.fail("ip is its subnet's broadcast address; choose a host's");
  }
  if (const std::optional<std::string> given = options.take("gw")) {
    const Address gateway = parse_ip(*given).value_or(Address{});
    if (!gateway.is_host() || gateway == *address || gateway.is_ipv4() == interface.ipv6 ||
        !(interface.is_on_link(gateway.ip) || is_link_local(gateway.ip))) {
      options.fail("gw must be an address within " + text +
                   (interface.ipv6 ? ", or a link-local one," : "") + " other than ip");
    }
    interface.gateway = gateway.ip;
  }
  interface.vlan = options.take_number<std::uint16_t>("vlan", 1, 4094).value_or(0);
  interface.dscp = take_dscp(options);
  return interface;
}

}  // namespace

Address take_port_address(OptionList& options) {
  return take_interface(options).address();
}

std::unique_ptr<Link> open_ethdev_link(std::string_view port, bool as_guest, OptionList& options,
                                       const Settings& settings) {
  const Interface interface = take_interface(options);
  const std::string offloads = options.take("offloads").value_or("on");
  if (offloads != "on" && offloads != "off") {
    options.fail("offloads must be on or off, not " + quoted(offloads));
  }
  const Port::Needs needs{take_mtu(options, interface.address()),
                          static_cast<std::uint16_t>(settings.engines), interface.ipv6,
                          interface.vlan, offloads == "on"};
  Port::Loan loan;
  if (as_guest) {
    loan = {options.take("pool").value_or(""),
            options.take_number<std::uint16_t>("queue", 0, RTE_MAX_QUEUES_PER_PORT - 1)};
  }
  options.finish();
  return std::make_unique<EthdevLink>(
      as_guest ? std::make_unique<Port>(port, needs, loan) : std::make_unique<Port>(port, needs),
      interface, settings.max_peers + kSpareNeighbours);
}

}  // namespace tern::link
