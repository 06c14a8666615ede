#include "pmd_glue/ethdev/ethdev_link.hpp"

#include <algorithm>
#include <utility>

#include "pmd_glue/ethdev/ethdev_queue.hpp"

namespace tern::link {
namespace {

constexpr unsigned kQuickPolls = 32;

class EthdevLink final : public Link {
 public:
  EthdevLink(std::string_view port, std::uint16_t mtu, const Subnet& subnet, std::size_t neighbours)
      : port_(port, mtu), mtu_(mtu), subnet_(subnet), neighbours_(neighbours) {}

  [[nodiscard]] Shape shape() const override {
    return {.address = Address::from_ipv4(subnet_.ip, 0),
            .traits = {static_cast<std::uint16_t>(mtu_ - kIpAndUdpHeaderBytes),
                       port_.queue_frames(), port_.needs_single_frames()},
            .burst = EthdevQueue::kBurst,
            .header_bytes = kPacketHeaderBytes,
            .quick_polls = port_.polls_without_system_call() ? kQuickPolls : 1};
  }

  [[nodiscard]] const mem::MbufPool& pool() const override { return port_.pool(); }

  std::unique_ptr<Queue> open_queue(Counters& counters) override {
    if (std::exchange(queue_taken_, true)) {
      return nullptr;
    }
    return std::make_unique<EthdevQueue>(port_, subnet_, neighbours_, counters);
  }

 private:
  Port port_;
  std::uint16_t mtu_;
  Subnet subnet_;
  std::size_t neighbours_;
  bool queue_taken_ = false;
};

Subnet take_subnet(OptionList& options) {
  const std::string text = options.take("ip").value_or("");
  const std::size_t slash = std::min(text.find('/'), text.size());
  const std::optional<Ipv4> ip = parse_ipv4(text.substr(0, slash));
  const auto bits = parse_number<unsigned>(text.substr(std::min(slash + 1, text.size())));
  if (!ip || *ip == 0 || !bits || *bits > 32) {
    options.fail("it needs ip=A.B.C.D/N, with N from 0 to 32");
  }
  Subnet subnet{*ip, rte_cpu_to_be_32(static_cast<std::uint32_t>(~(0xffffffffULL >> *bits)))};
  if (const std::optional<std::string> gateway = options.take("gw")) {
    subnet.gateway = parse_ipv4(*gateway).value_or(0);
    if (subnet.gateway == 0 || !subnet.contains(subnet.gateway)) {
      options.fail("gw must be an address within " + text);
    }
  }
  return subnet;
}

}  // namespace

std::unique_ptr<Link> open_ethdev_link(std::string_view port, OptionList& options,
                                       const Settings& settings) {
  const Subnet subnet = take_subnet(options);
  const std::uint16_t mtu = take_mtu(options);
  options.finish();
  const std::size_t spare_neighbours = 64;
  return std::make_unique<EthdevLink>(port, mtu, subnet, settings.max_peers + spare_neighbours);
}

}  // namespace tern::link
