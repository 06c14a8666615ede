#include "lcore/caretaker.hpp"

#include <algorithm>
#include <chrono>

#include "lcore/eal.hpp"
#include "lcore/idler.hpp"
#include "pmd_glue/quiet_thread.hpp"

namespace tern::lcore {
namespace {

// Long enough to see the answer to what was just sent.
constexpr Duration kStayAwakeFor = std::chrono::microseconds(200);

}  // namespace

Caretaker::Caretaker(Duration tick)
    : tick_(tick), thread_(link::start_quiet_thread("tern-caretaker", [this] { run(); })) {}

Caretaker::~Caretaker() {
  {
    const std::lock_guard lock(mutex_);
    stop_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Caretaker::watch(Station& station) {
  const std::lock_guard lock(mutex_);
  charges_.push_back({&station, station.polls(), clock_.now()});
}

void Caretaker::run() {
  adopt_thread();
  std::unique_lock lock(mutex_);
  Time worked_at{};
  while (!stop_) {
    bool worked = hurried_.exchange(false);
    bool sleepers = false;
    for (Charge& charge : charges_) {
      worked |= tend(charge);
      sleepers |= charge.station->has_sleepers();
    }
    worked_at = worked ? clock_.now() : worked_at;
    if (const Duration idle_for = clock_.now() - worked_at; idle_for > kStayAwakeFor) {
      wake_.wait_for(lock, sleepers ? std::min(tick_, Idler::nap_after(idle_for)) : tick_);
    } else {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
  }
}

bool Caretaker::tend(Charge& charge) const {
  Station& station = *charge.station;
  const Time now = clock_.now();
  if (station.polls() != charge.polls) {
    charge = {&station, station.polls(), now};
  }
  if ((now - charge.active_at < tick_ / 2 && !station.has_sleepers()) ||
      station.baton().runner_is_waiting()) {
    return false;
  }
  const std::lock_guard hold(station.baton());
  return station.turn();
}

}  // namespace tern::lcore
