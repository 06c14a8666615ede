#include "lcore/caretaker.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "lcore/eal.hpp"
#include "lcore/idler.hpp"

namespace tern::lcore {
namespace {

// Long enough to see the answer to what was just sent.
constexpr Duration kStayAwakeFor = std::chrono::microseconds(200);

}  // namespace

Caretaker::Caretaker(Duration tick) : tick_(tick) {
  // The thread inherits this mask, so that the application's signals never land on it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread(&Caretaker::run, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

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
  pthread_setname_np(pthread_self(), "tern-caretaker");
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
