#include "pmd_glue/ethdev/driver.hpp"

#include <rte_bus.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace tern::link {

Driver Driver::of(std::uint16_t port) {
  rte_eth_dev_info info{};
  if (rte_eth_dev_info_get(port, &info) != 0) {
    return {};
  }
  const rte_devargs* device = rte_dev_devargs(info.device);
  Driver driver{.name = info.driver_name,
                .args = device != nullptr && device->args != nullptr ? device->args : "",
                .is_virtual = std::string_view(rte_bus_name(rte_dev_bus(info.device))) == "vdev"};
  if (driver.is_virtual) {
    driver.reach = Reach::none;
  }
  constexpr std::array kByVirtualAddress{"net_memif", "net_af_packet", "net_af_xdp",
                                         "net_tap",   "net_vhost",     "net_virtio_user"};
  driver.has_virtual_addresses = std::ranges::contains(kByVirtualAddress, driver.name);
  // One that copies anyway saves our copy, but pays for two more segments.
  const auto copies = [&] {
    driver.reach = Reach::by_copy;
    driver.attach_from = 4096;
  };
  if (driver.name == "net_memif") {
    driver.remedy =
        "a memif client needs its server running first, with as many engines, and a server needs a "
        "socket of its own";
  } else if (driver.name == "net_af_packet") {
    driver.taps_interface = true;
    driver.fixed_ring = 512;
    driver.remedy = "give its --vdev qpairs=N for N engines";
  } else if (driver.name == "net_af_xdp") {
    driver.polls_by_system_call = driver.keeps_pools = driver.taps_interface = true;
    driver.umem_headroom = 256;
    driver.remedy =
        "af_xdp needs root or CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF and CAP_IPC_LOCK, an interface "
        "that is up and has no other XDP socket, and queue_count=N in its --vdev for N engines";
  } else if (driver.name == "net_tap" || driver.name == "net_pcap") {
    driver.polls_by_system_call = true;
    driver.fixed_ring = 1000;
  } else if (driver.name == "net_vhost") {
    copies();
    driver.fixed_ring = 256;
    driver.remedy = "give its --vdev queues=N for N engines, and a socket path that is free";
  } else if (driver.name == "net_virtio_user") {
    driver.reach = Reach::dpdk_memory;
    driver.attach_from = 4096;
    driver.keeps_pools = true;
    driver.fixed_ring = 256;
    driver.remedy =
        "start the vhost end first; give the --vdev queues=N for N engines, and with hugepages "
        "give the EAL --single-file-segments";
  } else if (driver.name == "net_virtio") {
    driver.keeps_pools = true;
    driver.fixed_ring = 256;
  }
  return driver;
}

}  // namespace tern::link
