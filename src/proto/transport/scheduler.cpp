#include "proto/transport/scheduler.hpp"

#include <utility>

#include "proto/transport/connection.hpp"

namespace tern::transport {

[[gnu::noinline]] void Scheduler::read_postponed_ack() {
  Connection& connection = *std::exchange(postponed_.connection, nullptr);
  if (connection.handle_ack(postponed_.header, {}, postponed_.arrived)) {
    connection.schedule();
  }
}

[[gnu::noinline]] void Scheduler::run_due_timers() {
  while (Timer* timer = timers_.pop_due(now_)) {
    timer->handle_timer();
  }
}

[[gnu::noinline]] void Scheduler::make_deferred_ready() {
  while (Connection* connection = deferred_.front()) {
    connection->stop_deferring();
  }
}

[[gnu::noinline]] void Scheduler::transmit() {
  // One that still has work goes to the back, and waits for the next call.
  const Connection* last = ready_.back();
  for (Connection* next = ready_.front(); next != nullptr; next = ready_.front()) {
    next->transmit();
    if (next == last || room() == 0) {
      break;
    }
  }
}

}  // namespace tern::transport
