#include "lcore/engine_lcore.hpp"

#include <fmt/core.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "lcore/idler.hpp"

namespace tern::lcore {
namespace {

class EngineLcore {
 public:
  explicit EngineLcore(unsigned lcore) : lcore_(lcore) {
    // DPDK orders the launch and the join itself; the flag says the same to ThreadSanitizer.
    running_.store(true, std::memory_order_release);
    const auto entry = [](void* self) { return static_cast<EngineLcore*>(self)->run(); };
    if (rte_eal_remote_launch(entry, this, lcore) != 0) {
      throw Error(Status::invalid_argument, fmt::format("engine_lcore: lcore {} is busy", lcore));
    }
  }

  ~EngineLcore() {
    stop_.store(true, std::memory_order_relaxed);
    do {
      rte_eal_wait_lcore(lcore_);
    } while (running_.load(std::memory_order_acquire));
  }

  EngineLcore(const EngineLcore&) = delete;
  EngineLcore& operator=(const EngineLcore&) = delete;

  void add(Station& station) {
    const std::lock_guard lock(baton_);
    stations_.push_back(&station);
  }

  /// Returns whether any are left.
  bool remove(Station& station) {
    const std::lock_guard lock(baton_);
    std::erase(stations_, &station);
    return !stations_.empty();
  }

 private:
  int run() {
    Idler idler;
    while (running_.load(std::memory_order_acquire) && !stop_.load(std::memory_order_relaxed)) {
      idler.after_poll(turn_all());
    }
    running_.store(false, std::memory_order_release);
    return 0;
  }

  bool turn_all() {
    const Baton::Run run(baton_);
    bool worked = false;
    for (Station* station : stations_) {
      const Baton::Run run_station(station->baton());
      worked |= station->turn();
    }
    return worked;
  }

  unsigned lcore_;
  std::atomic<bool> running_{false};
  std::atomic<bool> stop_{false};
  Baton baton_;
  std::vector<Station*> stations_;
};

// Plain pointers: at exit, an lcore that is still leased must be left running.
std::mutex registry_mutex;
std::array<EngineLcore*, RTE_MAX_LCORE> registry{};

bool is_worker_lcore(unsigned lcore) {
  return lcore < RTE_MAX_LCORE && rte_lcore_is_enabled(lcore) != 0 && lcore != rte_get_main_lcore();
}

}  // namespace

std::vector<unsigned> LcoreLease::find_spare(int socket) {
  const std::lock_guard lock(registry_mutex);
  std::vector<unsigned> spare;
  for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; ++lcore) {
    if (is_worker_lcore(lcore) &&
        (registry[lcore] != nullptr || rte_eal_get_lcore_state(lcore) == WAIT)) {
      spare.push_back(lcore);
    }
  }
  std::ranges::sort(spare, std::greater(), [&](unsigned lcore) {
    return std::pair(static_cast<int>(rte_lcore_to_socket_id(lcore)) == socket, lcore);
  });
  return spare;
}

LcoreLease::LcoreLease(unsigned lcore, Station& station) : lcore_(lcore), station_(station) {
  if (!is_worker_lcore(lcore)) {
    throw Error(Status::invalid_argument,
                fmt::format("engine_lcore: {} is not one of the EAL's worker lcores", lcore));
  }
  const std::lock_guard lock(registry_mutex);
  if (registry[lcore] == nullptr) {
    registry[lcore] = new EngineLcore(lcore);
  }
  registry[lcore]->add(station);
}

LcoreLease::~LcoreLease() {
  const std::lock_guard lock(registry_mutex);
  if (!registry[lcore_]->remove(station_)) {
    delete std::exchange(registry[lcore_], nullptr);
  }
}

}  // namespace tern::lcore
