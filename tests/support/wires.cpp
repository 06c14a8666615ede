#include "support/wires.hpp"

#include <rte_dev.h>

#include <array>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <utility>

namespace tern::test {
namespace {

std::vector<std::string> words_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream text(value != nullptr ? value : "");
  return {std::istream_iterator<std::string>(text), {}};
}

}  // namespace

std::vector<Wire> wires(std::vector<Wire> built_in) {
  return words_in("TERN_TEST_LINKS").empty() ? std::move(built_in) : std::vector{Wire::given};
}

std::string name_of_wire(Wire wire) {
  return std::array{"udp", "udp_ipv6", "ring", "ring_ipv6_vlan", "ring_jumbo", "given"}.at(
      static_cast<std::size_t>(wire));
}

Faults given_faults() {
  const std::vector<std::string> words = words_in("TERN_TEST_FAULTS");
  return words.empty() ? Faults{} : Faults::parse(words[0]);
}

std::vector<std::string> eal_args() {
  std::vector<std::string> args = Eal::default_args(3);
  if (std::vector<std::string> given = words_in("TERN_TEST_EAL"); !given.empty()) {
    given.push_back(args.back());
    return given;
  }
  return args;
}

std::string port_name(const RingPortPair& ports, unsigned end) {
  const std::string link = ports.link(end);
  const std::size_t start = link.find(':') + 1;
  return link.substr(start, link.find(',') - start);
}

WireEnds::WireEnds(Wire wire) : wire_(wire) {
  if (wire >= Wire::ring && wire != Wire::given) {
    ports_.emplace();
  }
}

std::string WireEnds::link(unsigned end) const {
  // A virtio-user device can be made only once its vhost port has been set up.
  if (static bool plugged = false; end == 1 && !std::exchange(plugged, true)) {
    for (const std::string& device : words_in("TERN_TEST_LATE_DEVICE")) {
      rte_dev_probe(device.c_str());
    }
  }
  if (!ports_) {
    return wire_ == Wire::given ? words_in("TERN_TEST_LINKS").at(end)
           : wire_ == Wire::udp ? "udp:127.0.0.1"
                                : "udp:[::1]";
  }
  if (wire_ == Wire::ring_ipv6_vlan) {
    return "ethdev:" + port_name(*ports_, end) +
           ",vlan=7,dscp=10,ip=2001:db8::" + std::to_string(end + 1) + "/64";
  }
  return ports_->link(end) + (wire_ == Wire::ring_jumbo ? ",mtu=9000" : "");
}

}  // namespace tern::test
