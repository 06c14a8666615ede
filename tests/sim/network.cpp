#include "sim/network.hpp"

#include <algorithm>
#include <utility>

namespace tern::sim {

class SimLink::SimQueue final : public link::Queue {
 public:
  explicit SimQueue(SimLink& link) : link_(link) {}

  std::uint16_t bind(std::uint16_t port) override { return port; }
  void unbind(std::uint16_t /*port*/) override {}

  std::span<const Incoming> receive(Time now) override {
    held_.clear();
    views_.clear();
    mbufs_.clear();
    while (link_.next_arrival() <= now && held_.size() < link_.shape_.burst) {
      const Packet& packet =
          held_.emplace_back(std::move(link_.arriving_.extract(link_.arriving_.begin()).mapped()));
      views_.push_back({packet.bytes, packet.from, packet.to.port});
      // Half come in mbufs, as from a DPDK port, and half as from the kernel.
      if (packet.bytes.size() % 2 == 0) {
        mem::Mbuf& mbuf = mbufs_.emplace_back(link_.pool().allocate());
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
        now < link_.blocked_until ? 0 : std::min(frames.size(), link_.network_.conditions.accepts);
    for (Outgoing& outgoing : frames.first(count)) {
      const mem::Mbuf frame = std::move(outgoing.frame);
      link_.network_.send(link_,
                          {{link_.shape_.address.ip, outgoing.route.from_port},
                           outgoing.route.to,
                           {frame.bytes().begin(), frame.bytes().end()}},
                          now);
    }
    return count;
  }

 private:
  SimLink& link_;
  std::vector<Packet> held_;
  std::vector<mem::Mbuf>& mbufs_ = link_.in_hand_;
  std::vector<Incoming> views_;
};

const mem::MbufPool& SimLink::pool() const {
  return network_.pool_;
}

std::unique_ptr<link::Queue> SimLink::open_queue(Counters& /*counters*/) {
  return std::make_unique<SimQueue>(*this);
}

SimLink& Network::add_host(std::uint16_t max_frame) {
  Address address = Address::parse("10.0.0.0");
  address.ip.back() = static_cast<std::uint8_t>(hosts_.size() + 1);
  return hosts_.emplace_back(*this, address, max_frame);
}

void Network::deliver(Packet packet, Time time) {
  if (const std::size_t host = packet.to.ip.back() - 1U; host < hosts_.size()) {
    hosts_[host].arriving_.emplace(time, std::move(packet));
  }
}

void Network::send(SimLink& from, Packet packet, Time now) {
  std::deque<Time>& queue = from.departures_;
  while (!queue.empty() && queue.front() <= now) {
    queue.pop_front();
  }
  if ((tap && !tap(packet)) || queue.size() >= conditions.queue_frames) {
    return;
  }
  const auto bits = static_cast<double>(8 * packet.bytes.size());
  queue.push_back((queue.empty() ? now : queue.back()) +
                  Duration(static_cast<std::int64_t>(bits / conditions.gbit_per_s)));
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
    deliver(std::move(copy), queue.back() + conditions.delay + late);
  }
}

}  // namespace tern::sim
