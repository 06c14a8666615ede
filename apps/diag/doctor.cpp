#include "diag/doctor.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace tern::diag {
namespace {

using Path = std::filesystem::path;

constexpr long kMebibyte = 1L << 20U;
constexpr long kNeededHugeMebibytes = 128;
constexpr long kNeededLockedMebibytes = 64;
constexpr long kWantedSocketBuffer = 4 * kMebibyte;
constexpr long kNetworkClass = 0x02;
constexpr std::string_view kSmallPages = "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages";

// What cannot be read counts as empty, or 0.
std::string line_in(const Path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

long number_in(const Path& file) {
  return std::strtol(line_in(file).c_str(), nullptr, 0);
}

std::string target_of(const Path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored).filename();
}

std::vector<Path> list(const Path& folder, std::string_view prefix = {}) {
  std::error_code ignored;
  std::vector<Path> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(prefix)) {
      found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

// Safe to paste into a shell.
std::string name_of(const Path& path) {
  std::string name = path.filename();
  const auto is_odd = [](unsigned char letter) {
    return std::isalnum(letter) == 0 &&
           !std::string_view("_-.:").contains(static_cast<char>(letter));
  };
  std::ranges::replace_if(name, is_odd, '_');
  return name;
}

long free_huge_mebibytes(const Path& folder) {
  constexpr std::string_view kPrefix = "hugepages-";
  long kibibytes = 0;
  for (const Path& size : list(folder, kPrefix)) {
    kibibytes += number_in(size / "free_hugepages") *
                 std::strtol(name_of(size).substr(kPrefix.size()).c_str(), nullptr, 10);
  }
  return kibibytes / 1024;
}

void report(std::string_view subject, bool is_well, std::string_view found,
            std::string_view remedy = {}) {
  fmt::print("{:<4} {:<10} {}\n", is_well ? "ok" : "FIX", subject, found);
  if (!is_well) {
    fmt::print("{:<15} $ {}\n", "", remedy);
  }
}

void check_huge_mount(const Path& root) {
  std::ifstream mounts(root / "proc/mounts");
  bool is_usable = false;
  for (std::string device, folder, type, rest;
       std::getline(mounts >> device >> folder >> type, rest);) {
    is_usable |= type == "hugetlbfs" && access((root / folder.substr(1)).c_str(), W_OK) == 0;
  }
  report("hugepages", is_usable,
         is_usable ? "this user can write to a hugetlbfs mount"
                   : "this user can write to no hugetlbfs mount; give the EAL --in-memory, or:",
         "sudo mount --mkdir -t hugetlbfs -o uid=$(id -u) none /mnt/huge");
}

void check_memory(const Path& root) {
  const long huge = free_huge_mebibytes(root / "sys/kernel/mm/hugepages");
  report("hugepages", huge >= kNeededHugeMebibytes,
         fmt::format("{} MiB free; PCI NICs need {}", huge, kNeededHugeMebibytes),
         fmt::format("echo {} | sudo tee /{}", number_in(root / kSmallPages) + 512, kSmallPages));
  if (huge >= kNeededHugeMebibytes) {
    check_huge_mount(root);
  }
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const bool is_unlimited = geteuid() == 0 || limit.rlim_cur == RLIM_INFINITY;
  report("memlock", is_unlimited || limit.rlim_cur >= kNeededLockedMebibytes * kMebibyte,
         is_unlimited ? "no limit applies"
                      : fmt::format("{} KiB; verbs needs {} MiB, and vfio all of the EAL's memory",
                                    limit.rlim_cur / 1024, kNeededLockedMebibytes),
         "sudo prlimit --pid $$ --memlock=unlimited");
  if (const long buffer = number_in(root / "proc/sys/net/core/rmem_max"); buffer != 0) {
    report("sockets", buffer >= kWantedSocketBuffer,
           fmt::format("buffers of {} KiB; kernel UDP is fastest with {}", buffer / 1024,
                       kWantedSocketBuffer / 1024),
           fmt::format("sudo sysctl net.core.rmem_max={0} net.core.wmem_max={0}",
                       kWantedSocketBuffer));
  }
}

cpu_set_t allowed_cpus() {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}

void check_cpus(const Path& root) {
  const cpu_set_t cpus = allowed_cpus();
  report(
      "cpus", CPU_COUNT(&cpus) >= 2,
      fmt::format("{} allowed; dedicated mode needs 2. NUMA nodes: {}", CPU_COUNT(&cpus),
                  std::max<std::size_t>(list(root / "sys/devices/system/node", "node").size(), 1)),
      fmt::format("taskset -pc {} $$", line_in(root / "sys/devices/system/cpu/online")));
}

void check_vfio(const Path& root) {
  const std::size_t groups = list(root / "sys/kernel/iommu_groups").size();
  // Other CPUs' kernels use an IOMMU without being told.
  const bool is_intel = line_in(root / "sys/devices/system/cpu/modalias").contains("ven0000");
  report(
      "iommu", groups != 0,
      groups != 0 ? fmt::format("{} groups", groups)
                  : "off; PCI NICs need it. Turn it on in the firmware, and reboot",
      is_intel
          ? R"(sudo sed -i '/^GRUB_CMDLINE_LINUX=/s/"$/ intel_iommu=on"/' /etc/default/grub && sudo update-grub)"
          : "sudo systemctl reboot --firmware-setup");
  std::error_code ignored;
  const bool is_loaded = std::filesystem::exists(root / "sys/bus/pci/drivers/vfio-pci", ignored);
  report("vfio", is_loaded, is_loaded ? "loaded" : "not loaded; PCI NICs need it",
         "sudo modprobe vfio-pci");
}

void check_node_of(const Path& root, const Path& device) {
  const long number = number_in(device / "numa_node");
  const Path nodes = root / "sys/devices/system/node";
  if (number < 0 || list(nodes, "node").size() < 2) {
    return;
  }
  const Path node = nodes / fmt::format("node{}", number);
  const cpu_set_t allowed = allowed_cpus();
  const bool has_cpu = std::ranges::any_of(list(node, "cpu"), [&](const Path& cpu) {
    const std::string digits = name_of(cpu).substr(3);
    return std::isdigit(digits[0]) != 0 && CPU_ISSET(std::stoul(digits), &allowed);
  });
  const std::string where = fmt::format("{} is on node {}, which has", name_of(device), number);
  report("numa", has_cpu, fmt::format("{} {} allowed CPU", where, has_cpu ? "an" : "no"),
         fmt::format("taskset -pc {} $$", line_in(node / "cpulist")));
  const long huge = free_huge_mebibytes(node / "hugepages");
  report("numa", huge >= kNeededHugeMebibytes,
         fmt::format("{} {} MiB of hugepages free", where, huge),
         fmt::format("sudo dpdk-hugepages.py --node {} --reserve 1G", number));
}

void check_nic(const Path& root, const Path& device) {
  const std::string address = name_of(device);
  const std::string driver = target_of(device / "driver");
  if (driver == "vfio-pci" || driver == "mlx5_core" || driver.contains("uio")) {
    const std::string group = "dev/vfio/" + target_of(device / "iommu_group");
    const bool may_open = driver != "vfio-pci" || access((root / group).c_str(), R_OK | W_OK) == 0;
    report("port", may_open,
           may_open ? fmt::format("-a {0} -- --link ethdev:{0},ip=IP/N", address)
                    : address + " is bound, but this user may not open it",
           fmt::format("sudo chown $USER /{}", group));
    check_node_of(root, device);
    return;
  }
  std::vector<Path> interfaces = list(device / "net");
  for (const Path& virtio : list(device, "virtio")) {
    std::ranges::copy(list(virtio / "net"), std::back_inserter(interfaces));
  }
  const auto in_use = std::ranges::find_if(
      interfaces, [](const Path& each) { return (number_in(each / "flags") & IFF_UP) != 0; });
  if (in_use != interfaces.end()) {
    report("port", true,
           fmt::format("{} is the kernel's {}, and up: use --link udp:IP, with its address",
                       address, name_of(*in_use)));
  } else if (interfaces.empty() && !driver.empty()) {
    report("port", true, address + " is the kernel's, in another network namespace");
  } else {
    report("port", false, address + " is idle, and not bound for DPDK",
           "sudo dpdk-devbind.py --bind vfio-pci " + address);
  }
}

void check_verbs(const Path& root) {
  const std::vector<Path> devices = list(root / "sys/class/infiniband");
  if (devices.empty()) {
    report("verbs", false, "no RDMA device; only verbs links need one. This emulates one:",
           "sudo rdma link add rxe0 type rxe netdev INTERFACE");
  }
  for (const Path& device : devices) {
    for (const Path& port : list(device / "ports")) {
      const std::string state = line_in(port / "state");
      const Path interface = line_in(port / "gid_attrs/ndevs/0");
      report("verbs", state.ends_with("ACTIVE"),
             fmt::format("{} port {} is {}", name_of(device), name_of(port),
                         state.substr(state.find(' ') + 1)),
             interface.empty() ? "sudo opensm --daemon"
                               : fmt::format("sudo ip link set {} up", name_of(interface)));
    }
  }
}

}  // namespace

void run_doctor(const Path& root) {
  check_memory(root);
  check_cpus(root);
  check_vfio(root);
  for (const Path& device : list(root / "sys/bus/pci/devices")) {
    if (number_in(device / "class") >> 16 == kNetworkClass) {
      check_nic(root, device);
    }
  }
  check_verbs(root);
  fmt::print("\nKernel UDP and DPDK's virtual ports work without any of these fixes.\n");
}

}  // namespace tern::diag
