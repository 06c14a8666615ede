#include "pmd_glue/ethdev/dma.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_memory.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include <tern/status.hpp>

namespace tern::link {
namespace {

std::uint64_t address_of(mem::Bytes bytes) {
  return reinterpret_cast<std::uintptr_t>(bytes.data());
}

[[noreturn]] void fail(mem::Bytes pages, std::string_view remedy) {
  throw Error(Status::system_error, fmt::format("cannot map {} bytes for the NIC: {}; {}",
                                                pages.size(), rte_strerror(rte_errno), remedy));
}

// Pages from outside DPDK, which it knows once for the whole process.
class ExternalPages {
 public:
  ExternalPages(mem::Bytes pages, std::size_t page_size) : pages_(pages) {
    if (rte_extmem_register(start(), pages.size(), nullptr, 0, page_size) != 0) {
      fail(
          pages,
          "DPDK takes about a hundred ranges, which must not overlap; register fewer, larger ones");
    }
  }

  ~ExternalPages() {
    for (const Domain& domain : domains_) {
      rte_dev_dma_unmap(domain.device, start(), address_of(pages_), pages_.size());
    }
    rte_extmem_unregister(start(), pages_.size());
  }

  ExternalPages(const ExternalPages&) = delete;
  ExternalPages& operator=(const ExternalPages&) = delete;

  // Devices under vfio-pci share one IOMMU domain; NVIDIA's each have their own.
  void map_for(rte_device* device, const Driver& driver) {
    const rte_device* owner = driver.name.contains("mlx") ? device : nullptr;
    if (std::ranges::contains(domains_, owner, &Domain::owner)) {
      return;
    }
    if (rte_dev_dma_map(device, start(), address_of(pages_), pages_.size()) != 0) {
      fail(pages_,
           "it must be writable, within `ulimit -l` and within the IOMMU's address width; memory "
           "from rte_malloc needs no mapping");
    }
    domains_.push_back({owner, device});
  }

 private:
  struct Domain {
    const rte_device* owner;
    rte_device* device;
  };

  [[nodiscard]] void* start() const { return const_cast<std::byte*>(pages_.data()); }

  mem::Bytes pages_;
  std::vector<Domain> domains_;
};

struct SharedPages {
  ExternalPages pages;
  unsigned users = 0;
};

using Range = std::pair<std::uint64_t, std::size_t>;
std::mutex external_mutex;

// Never destroyed, since a static Context may go later than it would.
std::map<Range, std::unique_ptr<SharedPages>>& external() {
  static auto* const instance = new std::map<Range, std::unique_ptr<SharedPages>>;
  return *instance;
}

class ExternalMapping final : public Mapping {
 public:
  ExternalMapping(mem::Bytes pages, std::size_t page_size)
      : Mapping({pages, address_of(pages)}), range_(address_of(pages), pages.size()) {
    const std::lock_guard lock(external_mutex);
    if (!external().contains(range_)) {
      std::unique_ptr<SharedPages> added(new SharedPages{{pages, page_size}});
      external()[range_] = std::move(added);
    }
    ++external()[range_]->users;
  }

  ~ExternalMapping() override {
    const std::lock_guard lock(external_mutex);
    if (const auto found = external().find(range_); --found->second->users == 0) {
      external().erase(found);
    }
  }

  void map_for(const Port& port) const {
    const std::lock_guard lock(external_mutex);
    if (rte_eth_dev_info info{}; rte_eth_dev_info_get(port.id(), &info) == 0) {
      external()[range_]->pages.map_for(info.device, port.driver());
    }
  }

 private:
  Range range_;
};

bool is_dpdk_memory(mem::Bytes memory) {
  const rte_memseg_list* list = rte_mem_virt2memseg_list(memory.data());
  return list != nullptr && list->external == 0 && list == rte_mem_virt2memseg_list(&memory.back());
}

// DPDK knows it from elsewhere, and cannot say whether or where the device has it mapped.
bool is_anothers(mem::Bytes pages) {
  const std::lock_guard lock(external_mutex);
  return !external().contains({address_of(pages), pages.size()}) &&
         (rte_mem_virt2memseg_list(pages.data()) != nullptr ||
          rte_mem_virt2memseg_list(&pages.back()) != nullptr);
}

}  // namespace

std::unique_ptr<Mapping> map_for_port(const Port& port, mem::Bytes memory) {
  using Reach = Driver::Reach;
  const Reach reach = port.driver().reach;
  // With physical addresses, a frame's bytes may not be in one piece.
  if (reach == Reach::none || (port.offloads() & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) == 0 ||
      (reach == Reach::mapped_memory && rte_eal_iova_mode() != RTE_IOVA_VA)) {
    return nullptr;
  }
  if (reach == Reach::by_copy || is_dpdk_memory(memory)) {
    return std::make_unique<Mapping>(mem::DeviceMemory{memory, address_of(memory)});
  }
  // Only whole pages, so that buffers which share one do not overlap.
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t before = -address_of(memory) % page;
  if (reach == Reach::dpdk_memory || memory.size() < before + page) {
    return nullptr;
  }
  const mem::Bytes pages = memory.subspan(before, (memory.size() - before) / page * page);
  if (is_anothers(pages)) {
    return nullptr;
  }
  auto mapping = std::make_unique<ExternalMapping>(pages, page);
  mapping->map_for(port);
  return mapping;
}

}  // namespace tern::link
