#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "mempool/transmit_batch.hpp"
#include "pmd_glue/link.hpp"
#include "support/pattern.hpp"
#include "support/printing.hpp"
#include "support/wires.hpp"

namespace tern::test {

using namespace std::chrono_literals;

/// One queue of a link, with a port bound, and what it has received.
struct LinkEnd {
  struct Arrived {
    Buffer frame;
    Address from;
  };

  explicit LinkEnd(const std::string& description)
      : link(std::move(link::open_links(description, {}).at(0))) {}

  static Time now() { return std::chrono::steady_clock::now().time_since_epoch(); }
  [[nodiscard]] Address address() const { return {link->shape().address.ip, port}; }

  void poll() {
    if (!batch.empty()) {
      batch.remove_first(queue->transmit(batch.frames(), now()));
    }
    for (const Incoming& datagram : queue->receive(now())) {
      if (datagram.to_port == port) {
        arrived.push_back({{datagram.frame.begin(), datagram.frame.end()}, datagram.from});
      }
    }
  }

  std::unique_ptr<link::Link> link;
  Counters counters;
  std::unique_ptr<link::Queue> queue = link->open_queue(counters);
  std::uint16_t port = queue->bind(0);
  TransmitBatch batch{queue->pool(), link->shape().burst, link->shape().header_bytes, link->mapped};
  std::vector<Arrived> arrived;
};

/// Two links that have found each other, below the protocol.
class LinkPair : public testing::TestWithParam<Wire> {
 protected:
  void SetUp() override { get_in_touch(); }

  void poll_until(const std::function<bool()>& done) {
    for (const Time start = LinkEnd::now(); !done(); std::this_thread::yield()) {
      ASSERT_LT(LinkEnd::now() - start, 30s);
      a->poll();
      b->poll();
    }
  }

  void poll_for(Duration duration) {
    poll_until([end = LinkEnd::now() + duration] { return LinkEnd::now() > end; });
  }

  void send(LinkEnd& from, const Route& route, const Buffer& frame) {
    poll_until([&] { return from.batch.room() != 0; });
    std::byte* space = from.batch.add(route, frame.size());
    ASSERT_NE(space, nullptr);
    mem::copy(space, frame);
  }

  [[nodiscard]] static Route route(const LinkEnd& from, const LinkEnd& to) {
    return {to.address(), from.port, to.link->shape().traits.needs_single_frames};
  }

  /// Frames may be lost until a link is up and its peer is looked up. The last one, which differs,
  /// shows that the others are out of the way.
  void get_in_touch() {
    for (const auto& [from, to] : {std::pair(&*a, &*b), std::pair(&*b, &*a)}) {
      std::vector<LinkEnd::Arrived>& arrived = to->arrived;
      for (int tries = 0; tries < 1500 && arrived.empty(); ++tries) {
        send(*from, route(*from, *to), Buffer(40));
        poll_for(20ms);
      }
      send(*from, route(*from, *to), Buffer(41));
      poll_until([&] { return !arrived.empty() && arrived.back().frame.size() == 41; });
      arrived.clear();
    }
  }

  WireEnds ends{GetParam()};
  std::unique_ptr<LinkEnd> a = std::make_unique<LinkEnd>(ends.link(0));
  std::unique_ptr<LinkEnd> b = std::make_unique<LinkEnd>(ends.link(1));
};

inline auto every_wire() {
  return testing::ValuesIn(
      wires({Wire::udp, Wire::udp_ipv6, Wire::ring, Wire::ring_ipv6_vlan, Wire::ring_jumbo}));
}

inline auto given_wire_if(std::string_view prefix) {
  std::vector<Wire> given = wires({});
  std::erase_if(given, [&](Wire wire) { return !WireEnds(wire).link(0).starts_with(prefix); });
  return testing::ValuesIn(given);
}

inline std::string wire_name(const testing::TestParamInfo<Wire>& info) {
  return name_of_wire(info.param);
}

}  // namespace tern::test
