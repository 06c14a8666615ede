// The links that the suites run on. docs/testing.md tells how to give them others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tern/config.hpp>
#include <tern/eal.hpp>

namespace tern::test {

enum class Wire : std::uint8_t { udp, udp_ipv6, ring, ring_ipv6_vlan, ring_jumbo, given };

/// Only the pair of links in TERN_TEST_LINKS, if that is set.
std::vector<Wire> wires(std::vector<Wire> built_in);
std::string name_of_wire(Wire wire);

/// From TERN_TEST_FAULTS, for the tests that choose no loss of their own.
Faults given_faults();
/// TERN_TEST_EAL, or the unprivileged defaults, with lcores for two engines.
std::vector<std::string> eal_args();

/// The DPDK id of one end's port.
std::string port_name(const RingPortPair& ports, unsigned end);

/// Two links that reach each other.
class WireEnds {
 public:
  explicit WireEnds(Wire wire);
  [[nodiscard]] std::string link(unsigned end) const;

 private:
  Wire wire_;
  std::optional<RingPortPair> ports_;
};

}  // namespace tern::test
