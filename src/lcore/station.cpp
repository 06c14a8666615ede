#include "lcore/station.hpp"

namespace tern::lcore {

std::unique_lock<Baton> Station::pause() {
  std::unique_lock lock(baton_);
  run_commands(now());
  return lock;
}

bool Station::run_commands(Time now) {
  engine_->set_time(now);
  bool worked = false;
  for (Access* access : accesses_) {
    worked |= access->run_commands(scratch_);
  }
  return worked;
}

void Station::await_recall() {
  while (engine_->is_recalling()) {
    turn();
  }
}

bool Station::turn() {
  const Time time = now();
  bool worked = run_commands(time);
  worked |= engine_->turn(time);
  for (Access* access : accesses_) {
    worked |= access->deliver();
  }
  ++turns_;
  busy_turns_ += worked ? 1 : 0;
  return worked;
}

}  // namespace tern::lcore
