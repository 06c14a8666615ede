// What only a PCI NIC does.
#include <rte_ethdev.h>

#include "links/link_pair.hpp"

namespace tern::test {
namespace {

using Pci = LinkPair;

TEST_P(Pci, ADeviceThatHasStoppedSendingIsRestartedOnlyForAWaitingBuffer) {
  const std::string link = ends.link(0);
  const std::size_t start = link.find(':') + 1;
  std::uint16_t port = 0;
  ASSERT_EQ(rte_eth_dev_get_port_by_name(link.substr(start, link.find(',') - start).c_str(), &port),
            0);
  const auto take_none = [](auto, auto, rte_mbuf**, auto, void*) { return std::uint16_t{0}; };
  const rte_eth_rxtx_callback* stuck = rte_eth_add_tx_callback(port, 0, take_none, nullptr);
  send(*a, route(*a, *b), Buffer(40));
  poll_until([&] { return a->counters.link_dropped_send_error != 0; });
  EXPECT_EQ(a->counters.link_resets, 0U);
  poll_until(
      [&] { return a->counters.link_resets != 0 || (a->queue->push_out(LinkEnd::now()), false); });
  rte_eth_remove_tx_callback(port, 0, stuck);
  get_in_touch();
}

INSTANTIATE_TEST_SUITE_P(, Pci, given_wire_if("ethdev:0000:"), wire_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Pci);

}  // namespace
}  // namespace tern::test
