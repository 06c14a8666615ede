#include "pmd_glue/verbs/verbs_link.hpp"

#include <netinet/ip.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include <tern/status.hpp>

#include "pmd_glue/capture.hpp"
#include "pmd_glue/ip.hpp"
#include "pmd_glue/log.hpp"
#include "pmd_glue/verbs/queue_pair.hpp"
#include "pmd_glue/waiting_frames.hpp"

namespace tern::link::verbs {
namespace {

constexpr QueuePair::Depths kDataDepths{.sends = 512, .receives = 1024};
constexpr QueuePair::Depths kControlDepths{.sends = 64, .receives = 256};
constexpr unsigned kMbufs = 4095;
constexpr std::size_t kSpareEntries = 64;
constexpr std::size_t kAttachFrom = 900;
constexpr Duration kHealthCheck = std::chrono::milliseconds(100);

// On InfiniBand a datagram starts with its sender's IP address.
std::uint16_t header_bytes(const Device& device) {
  return device.is_roce() ? 0 : sizeof(Ip);
}

struct Origin {
  Ip sender;
  bool marked = false;
};

// RoCE v2 over IPv4 puts the IP header in the GRH's last 20 bytes. Otherwise a GID is the address.
Origin origin_in(const std::byte* grh, bool ipv4) {
  const auto header = mem::load<iphdr>(grh + kGrhBytes - sizeof(iphdr));
  if (ipv4 && header.version == IPVERSION && header.protocol == IPPROTO_UDP) {
    return {Address::from_ipv4(header.saddr, 0).ip, is_marked(header.tos)};
  }
  return {mem::load<Ip>(grh + offsetof(ibv_grh, sgid)),
          is_marked(traffic_class_in(be32toh(mem::load<std::uint32_t>(grh))))};
}

/// A queue pair for data, and a short one on which acks never wait behind it. The immediate data
/// of a datagram has the two workers' ports.
class VerbsQueue final : public Queue {
 public:
  VerbsQueue(const Device& device, std::uint8_t dscp, std::size_t peers, Counters& counters)
      : device_(device),
        counters_(counters),
        pool_(device, kMbufs),
        directory_(device, dscp, peers),
        unresolved_(counters),
        pairs_(std::in_place, device, pool_, counters) {
    received_.reserve(2 * QueuePair::kBurst);
    datagrams_.reserve(2 * QueuePair::kBurst);
  }

  std::uint16_t bind(std::uint16_t port) override { return directory_.listen(port); }
  void unbind(std::uint16_t port) override { directory_.stop_listening(port); }
  [[nodiscard]] const mem::MbufPool& pool() const override { return pool_.pool; }

  [[nodiscard]] Readiness readiness(const Address& to) override {
    return directory_.knows(to) ? Readiness::ready : Readiness::no_neighbour;
  }

  void count_mbufs(mem::Census& census) const override {
    census.add_pool(pool().get());
    unresolved_.count_mbufs(census);
    for (const QueuePair::Received& received : received_) {
      census.add(mem::Census::receiving, received.datagram.get());
    }
    if (pairs_) {
      pairs_->data.count_mbufs(census);
      pairs_->control.count_mbufs(census);
    }
  }

  std::span<const Incoming> receive(Time now) override {
    received_.clear();
    datagrams_.clear();
    // Queue pairs that keep failing are replaced only at each check.
    if (now >= next_check_ || (!just_replaced_ && pairs_ && pairs_->have_failed())) [[unlikely]] {
      check_health(now);
    }
    if (!pairs_) [[unlikely]] {
      return {};
    }
    Pairs& pairs = *pairs_;
    directory_.poll({pairs.data.number(), pairs.control.number()}, now);
    if (!unresolved_.empty()) [[unlikely]] {
      unresolved_.retry(
          now, [&](Outgoing& outgoing) { return send(pairs, outgoing, now) == Sent::yes; });
      post(pairs);
    }
    pairs.control.poll(received_);
    pairs.data.poll(received_);
    for (const QueuePair::Received& received : received_) {
      accept(received);
    }
    if (capture::is_running()) [[unlikely]] {
      capture::add_received(device_.address(), datagrams_);
    }
    return datagrams_;
  }

  std::size_t transmit(std::span<Outgoing> frames, Time now) override {
    if (!pairs_) [[unlikely]] {
      return 0;
    }
    Pairs& pairs = *pairs_;
    std::size_t taken = 0;
    bool data_waits = false;
    for (Outgoing& outgoing : frames) {
      const Sent sent =
          data_waits && !outgoing.route.express ? Sent::no_room : send(pairs, outgoing, now);
      if (sent == Sent::no_room) {
        data_waits |= !outgoing.route.express;
        continue;
      }
      if (sent == Sent::not_found) {
        unresolved_.add(outgoing, now);
      }
      std::rotate(&frames[taken++], &outgoing, &outgoing + 1);
    }
    post(pairs);
    return taken;
  }

 private:
  enum class Sent : std::uint8_t { yes, no_room, not_found };

  struct Pairs {
    Pairs(const Device& device, const RegisteredPool& pool, Counters& counters)
        : data(device, pool, kDataDepths, counters),
          control(device, pool, kControlDepths, counters) {}
    [[nodiscard]] bool have_failed() const { return data.has_failed() || control.has_failed(); }

    QueuePair data;
    QueuePair control;
  };

  Sent send(Pairs& pairs, Outgoing& outgoing, Time now) {
    const Route& route = outgoing.route;
    QueuePair& pair = route.express ? pairs.control : pairs.data;
    if (!pair.has_room()) {
      return Sent::no_room;
    }
    const Destination* to = directory_.find(route.to, !route.express, now);
    if (to == nullptr) {
      return Sent::not_found;
    }
    if (capture::is_running()) [[unlikely]] {
      capture::add_sent(device_.address(), outgoing);
    }
    if (!device_.is_roce()) {
      mem::store(outgoing.frame.prepend(sizeof(Ip)), device_.address().ip);
    }
    pair.add(std::move(outgoing.frame), *to, route.express ? to->numbers.control : to->numbers.data,
             std::uint32_t{route.from_port} << 16U | route.to.port);
    return Sent::yes;
  }

  static void post(Pairs& pairs) {
    pairs.control.post();
    pairs.data.post();
  }

  void accept(const QueuePair::Received& received) {
    const mem::Bytes bytes = received.datagram.bytes();
    if (device_.is_roce() ? !received.has_grh : bytes.size() < sizeof(Ip)) [[unlikely]] {
      ++counters_.link_dropped_malformed;
      return;
    }
    const Origin origin = device_.is_roce()
                              ? origin_in(bytes.data() - kGrhBytes, device_.address().is_ipv4())
                              : Origin{mem::load<Ip>(bytes.data())};
    const Address from{origin.sender, static_cast<std::uint16_t>(received.immediate >> 16U)};
    heard_ = has_carrier_ = true;
    directory_.note_heard(from, received.from_queue_pair);
    datagrams_.push_back({bytes.subspan(header_bytes(device_)), from,
                          static_cast<std::uint16_t>(received.immediate), origin.marked,
                          received.datagram.get()});
  }

  void check_health(Time now) {
    next_check_ = now + kHealthCheck;
    // Asking an adapter is slow, and frames that arrive have answered already.
    if (!std::exchange(heard_, false)) {
      const bool had_carrier = std::exchange(has_carrier_, device_.has_carrier());
      if (had_carrier && !has_carrier_) {
        ++counters_.link_downs;
        log(RTE_LOG_NOTICE, "the verbs device is down");
      }
      if (pairs_) {
        pairs_->data.check_state();
        pairs_->control.check_state();
      }
    }
    just_replaced_ = !pairs_ || pairs_->have_failed();
    if (!just_replaced_) {
      return;
    }
    // New ones, rather than a reset, work whatever went wrong. Peers notice either new number.
    try {
      pairs_.emplace(device_, pool_, counters_);
      ++counters_.link_resets;
      log(RTE_LOG_NOTICE, "the verbs queue pairs failed, and were replaced");
    } catch (const Error&) {
      ++counters_.link_dropped_send_error;
    }
  }

  const Device& device_;
  Counters& counters_;
  RegisteredPool pool_;
  Directory directory_;
  WaitingFrames unresolved_;
  /// Empty while the device cannot make them.
  std::optional<Pairs> pairs_;
  std::vector<QueuePair::Received> received_;
  std::vector<Incoming> datagrams_;
  Time next_check_{};
  bool has_carrier_ = true;
  bool heard_ = false;
  bool just_replaced_ = false;
};

class VerbsLink final : public Link {
 public:
  VerbsLink(const Address& address, std::uint8_t dscp, std::size_t peers)
      : device_(address), dscp_(dscp), peers_(peers) {
    mapped.set_threshold(kAttachFrom);
  }

  [[nodiscard]] Shape shape() const override {
    return {.address = device_.address(),
            .traits = {static_cast<std::uint16_t>(device_.mtu() - header_bytes(device_)),
                       kDataDepths.receives},
            .burst = QueuePair::kBurst,
            .header_bytes = header_bytes(device_),
            .carrier = Carrier::verbs,
            .socket = device_.socket()};
  }

  std::unique_ptr<Queue> open_queue(Counters& counters) override {
    return std::make_unique<VerbsQueue>(device_, dscp_, peers_, counters);
  }

  [[nodiscard]] Health health() const override { return {"verbs", device_.has_carrier()}; }

  std::unique_ptr<Mapping> map(mem::Bytes memory) override { return device_.map(memory, false); }

 private:
  Device device_;
  std::uint8_t dscp_;
  std::size_t peers_;
};

}  // namespace
}  // namespace tern::link::verbs

namespace tern::link {

std::unique_ptr<Link> open_verbs_link(std::string_view ip, OptionList& options,
                                      const Settings& settings) {
  const Address address = require_ip(ip, options);
  const std::uint8_t dscp = take_dscp(options);
  options.finish();
  return std::make_unique<verbs::VerbsLink>(address, dscp,
                                            settings.max_peers + verbs::kSpareEntries);
}

}  // namespace tern::link
