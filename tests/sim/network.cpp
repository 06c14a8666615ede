#include "sim/network.hpp"

#include <algorithm>
#include <utility>

namespace tern::sim {

class SimLink::SimQueue final : public link::Queue {
 public:
  explicit SimQueue(SimLink& link) : link_(link) {}

  std::uint16_t bind(std::uint16_t port) override { return port; }
  void unbind(std::uint16_t /*port*/) override {}
  std::uint16_t open_source_port() override { return ++latest_source_port_; }
  [[nodiscard]] const mem::MbufPool& pool() const override { return link_.network_.pool_; }

  void push_out(Time now) override {
    for (int i = 0; i < 8 && now >= link_.blocked_until; ++i) {
      retain({});
    }
  }

  std::span<const Incoming> receive(Time now) override {
    held_.clear();
    views_.clear();
    mbufs_.clear();
    while (link_.next_arrival() <= now && held_.size() < link_.shape_.burst) {
      const Packet& packet =
          held_.emplace_back(std::move(link_.arriving_.extract(link_.arriving_.begin()).mapped()));
      views_.push_back({packet.bytes, packet.from, packet.to.port, packet.marked});
      // Half come in mbufs, as from a DPDK port, and half as from the kernel.
      if (packet.bytes.size() % 2 == 0) {
        mem::Mbuf& mbuf = mbufs_.emplace_back(pool().allocate());
        mbuf.resize(packet.bytes.size());
        mem::copy(mbuf.data(), packet.bytes);
        views_.back().frame = mbuf.bytes();
        views_.back().mbuf = mbuf.get();
      }
    }
    return views_;
  }

  std::size_t transmit(std::span<Outgoing> frames, Time now) override {
    const std::size_t count =
        now < link_.blocked_until ? 0 : std::min(frames.size(), link_.network_.room_at(link_, now));
    for (Outgoing& outgoing : frames.first(count)) {
      link_.network_.send(link_,
                          {{link_.shape_.address.ip, outgoing.route.from_port},
                           outgoing.route.to,
                           read(outgoing.frame)},
                          now);
      retain(std::move(outgoing.frame));
    }
    return count;
  }

 private:
  static test::Buffer read(const mem::Mbuf& frame) {
    test::Buffer bytes;
    for (const rte_mbuf* segment = frame.get(); segment != nullptr; segment = segment->next) {
      const auto* start = rte_pktmbuf_mtod(segment, const std::byte*);
      bytes.insert(bytes.end(), start, start + segment->data_len);
    }
    return bytes;
  }

  void retain(mem::Mbuf frame) {
    link_.sent_.push_back(std::move(frame));
    if (link_.sent_.size() > link_.frees_after) {
      // So that ASan sees a frame that points at a buffer which has gone.
      read(link_.sent_.front());
      link_.sent_.pop_front();
    }
  }

  std::uint16_t latest_source_port_ = 40000;
  SimLink& link_;
  std::vector<Packet> held_;
  std::vector<mem::Mbuf>& mbufs_ = link_.in_hand_;
  std::vector<Incoming> views_;
};

bool SimLink::points_into(mem::Bytes buffer) const {
  return std::ranges::any_of(sent_, [&](const mem::Mbuf& frame) {
    const rte_mbuf* attached = frame ? frame.get()->next : nullptr;
    return attached != nullptr && reinterpret_cast<std::uintptr_t>(attached->buf_addr) -
                                          reinterpret_cast<std::uintptr_t>(buffer.data()) <
                                      buffer.size();
  });
}

std::unique_ptr<link::Queue> SimLink::open_queue(Counters& /*counters*/) {
  return std::make_unique<SimQueue>(*this);
}

std::vector<SimLink*> Network::add_host(std::uint16_t max_frame, std::size_t rail_count) {
  std::deque<SimLink>& host = hosts_.emplace_back();
  std::vector<SimLink*> links;
  Address address = Address::from_ipv4(RTE_BE32(0x0a000000), 0);
  address.ip[kLeafByte] = static_cast<std::uint8_t>((hosts_.size() - 1) / hosts_per_leaf());
  address.ip.back() = static_cast<std::uint8_t>(((hosts_.size() - 1) % hosts_per_leaf()) + 1);
  for (; links.size() < rail_count; ++address.ip[14]) {
    links.push_back(&host.emplace_back(*this, address, max_frame));
  }
  return links;
}

void Network::heal() {
  conditions.loss = conditions.duplicate = conditions.corrupt = conditions.reorder = 0;
  for (RailConditions& rail : rails) {
    rail.cut = false;
  }
}

std::size_t Network::hosts_per_leaf() const {
  return fabric ? fabric->shape().hosts_per_leaf : UINT8_MAX;
}

void Network::deliver(Packet packet, Time time) {
  const std::size_t host = host_index(packet.to, hosts_per_leaf());
  if (const std::size_t rail = packet.to.ip[14];
      host < hosts_.size() && rail < hosts_[host].size()) {
    SimLink& link = hosts_[host][rail];
    link.arriving_.emplace_hint(link.arriving_.end(), time, std::move(packet));
    if (link.on_arrival) {
      link.on_arrival(time);
    }
  }
}

void Network::take_hop() {
  if (std::optional<Fabric::Exit> exit = fabric ? fabric->take_hop() : std::nullopt) {
    deliver(std::move(exit->packet), exit->time);
  }
}

std::size_t Network::room_at(SimLink& link, Time now) const {
  std::deque<ExactTime>& queue = link.departures_;
  while (!queue.empty() && queue.front() <= now) {
    queue.pop_front();
  }
  if (!conditions.pushes_back) {
    return conditions.accepts;
  }
  if (queue.size() >= conditions.queue_frames) {
    link.blocked_until = std::chrono::ceil<Time>(queue.front());
  }
  return std::min(conditions.accepts, conditions.queue_frames - queue.size());
}

void Network::send(SimLink& from, Packet packet, Time now) {
  std::deque<ExactTime>& queue = from.departures_;
  if ((tap && !tap(packet)) || queue.size() >= conditions.queue_frames) {
    return;
  }
  const RailConditions& rail = rails.at(packet.rail());
  queue.push_back((queue.empty() ? now : queue.back()) +
                  time_on_wire(packet.bytes.size() + conditions.overhead,
                               conditions.gbit_per_s * rail.share_of_rate));
  // Rails are joined by a router, so a frame meets the faults of the one that it arrives on too.
  for (const RailConditions* crossed :
       {&rail, &std::as_const(rails).at(packet.to.ip[14] % kMaxRails)}) {
    if (crossed->cut || packet.bytes.size() > crossed->largest_frame) {
      return;
    }
  }
  packet.bytes.resize(std::max(packet.bytes.size(), conditions.pad_to), std::byte{0xaa});

  for (int copies = dice_.chance(conditions.duplicate) ? 2 : 1; copies > 0; --copies) {
    if (dice_.chance(conditions.loss)) {
      continue;
    }
    Packet copy = packet;
    if (dice_.chance(conditions.corrupt)) {
      const std::size_t at = dice_.between(0, copy.bytes.size() - 1);
      copy.bytes[at] ^= static_cast<std::byte>(dice_.between(1, UINT8_MAX));
    }
    const Duration late = dice_.chance(conditions.reorder) ? dice_.up_to(conditions.jitter) : 0ns;
    const Time left = std::chrono::floor<Time>(queue.back());
    if (fabric) {
      fabric->enter(std::move(copy), left, late);
    } else {
      deliver(std::move(copy), left + conditions.delay + rail.extra_delay + late);
    }
  }
}

}  // namespace tern::sim
