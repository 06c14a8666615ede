#include "lcore/monitor/registry.hpp"

#include <map>
#include <mutex>

#include "lcore/monitor/telemetry.hpp"

namespace tern::lcore {
namespace {

struct Registry {
  Registry() { register_telemetry(); }

  std::mutex mutex;
  std::map<std::uint32_t, Site*> sites;
  std::uint32_t next_number = 0;
};

// Never destroyed: DPDK's telemetry threads run until the process is gone.
Registry& the_registry() {
  static Registry& registry = *new Registry;
  return registry;
}

}  // namespace

Listing::Listing(Site& site) {
  Registry& registry = the_registry();
  const std::lock_guard lock(registry.mutex);
  number_ = registry.next_number++;
  registry.sites[number_] = &site;
}

Listing::~Listing() {
  Registry& registry = the_registry();
  const std::lock_guard lock(registry.mutex);
  registry.sites.erase(number_);
}

void Listing::for_each(const std::function<void(std::uint32_t, Site&)>& visit) {
  Registry& registry = the_registry();
  const std::lock_guard lock(registry.mutex);
  for (const auto& [number, site] : registry.sites) {
    visit(number, *site);
  }
}

}  // namespace tern::lcore
