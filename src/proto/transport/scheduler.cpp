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
  // After a stall, every peer's may be due.
  constexpr int kMostAtOnce = 256;
  Timer* timer = nullptr;
  for (int run = 0; run < kMostAtOnce && (timer = timers_.pop_due(now_)) != nullptr; ++run) {
    timer->handle_timer();
  }
}

[[gnu::noinline]] void Scheduler::make_deferred_ready() {
  while (Connection* connection = deferred_.front()) {
    connection->stop_deferring();
  }
}

[[gnu::always_inline]] inline bool Scheduler::serve(mem::List<Connection>& queue,
                                                    const Connection* last) {
  for (Connection* next = nullptr; next != last && !queue.empty();) {
    next = queue.front();
    next->transmit();
    if (ready_.back() == next) {
      mem::List<Connection>::remove(*next);
      busy_.push_back(*next);
    }
    if (room() == 0) {
      return false;
    }
  }
  return true;
}

[[gnu::noinline]] void Scheduler::transmit() {
  const Connection* last_busy = busy_.back();
  const bool busy_went_first = std::exchange(busy_go_first_, false);
  if (busy_went_first && !serve(busy_, last_busy)) {
    return;
  }
  const bool has_room = serve(ready_, ready_.back());
  if (last_busy != nullptr && !busy_went_first) [[unlikely]] {
    busy_go_first_ = !has_room;
    if (has_room) {
      serve(busy_, last_busy);
    }
  }
}

}  // namespace tern::transport
