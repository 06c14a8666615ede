#include "lcore/registered_memory.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>

#include <tern/status.hpp>

namespace tern::lcore {

RegisteredMemory::Runs RegisteredMemory::map(std::span<const mem::Bytes> runs) const {
  Runs mapped;
  for (const mem::Bytes bytes : runs) {
    if (bytes.empty() || bytes.data() == nullptr ||
        bytes.size() > UINTPTR_MAX - reinterpret_cast<std::uintptr_t>(bytes.data())) {
      throw Error(Status::invalid_argument,
                  "register_memory: the memory is null, empty or too long");
    }
    const auto after = runs_.lower_bound(bytes.data() + bytes.size());
    if (after != runs_.begin() &&
        std::less()(bytes.data(), std::prev(after)->first + std::prev(after)->second.size)) {
      throw Error(Status::invalid_argument, "register_memory: some of it is already registered");
    }
    Run& run = mapped[bytes.data()] = {bytes.size(), {}};
    for (const std::unique_ptr<link::Link>& link : links_) {
      run.mappings.push_back(link->map(bytes));
    }
  }
  return mapped;
}

void RegisteredMemory::publish(Runs runs) {
  for (const auto& [start, run] : runs) {
    for (std::size_t rail = 0; rail < links_.size(); ++rail) {
      if (run.mappings[rail]) {
        links_[rail]->mapped.add(run.mappings[rail]->memory);
      }
    }
  }
  runs_.merge(runs);
}

RegisteredMemory::Runs RegisteredMemory::withdraw(std::span<const mem::Bytes> runs) {
  if (!std::ranges::all_of(runs, [&](mem::Bytes bytes) {
        const auto found = runs_.find(bytes.data());
        return found != runs_.end() && found->second.size == bytes.size();
      })) {
    throw Error(Status::invalid_argument, "deregister_memory: that is not what was registered");
  }
  Runs withdrawn;
  for (const mem::Bytes bytes : runs) {
    const Run& run = withdrawn.insert(runs_.extract(bytes.data())).position->second;
    for (std::size_t rail = 0; rail < links_.size(); ++rail) {
      if (run.mappings[rail]) {
        links_[rail]->mapped.remove(run.mappings[rail]->memory);
      }
    }
  }
  return withdrawn;
}

}  // namespace tern::lcore
