#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mempool/datagram.hpp"

namespace tern::transport {

/// A base class that lets an object sit in a TimerHeap.
struct Timer {
  /// Called once the timer has left the heap.
  virtual void handle_timer() = 0;

  Time due = kNever;
  std::uint32_t heap_index = 0;

 protected:
  ~Timer() = default;
};

/// A heap of timers, each of which knows its place, so that it can move or leave.
class TimerHeap {
 public:
  /// Setting up to this many timers allocates nothing.
  void reserve(std::size_t timers) { heap_.reserve(timers); }

  /// Moves the timer's deadline forward to `due`, unless it is due sooner already. Owners look at
  /// their real deadlines when it fires, so that putting one off costs nothing.
  void fire_by(Timer& timer, Time due) {
    if (due < timer.due) {
      advance(timer, due);
    }
  }

  void cancel(Timer& timer);

  [[nodiscard]] Time next_due() const { return next_due_; }

  /// Removes and returns the earliest timer if it is due, else null.
  Timer* pop_due(Time now) {
    if (next_due_ > now) {
      return nullptr;
    }
    Timer* first = heap_.front().timer;
    cancel(*first);
    return first;
  }

 private:
  /// With the time at hand, ordering them reads no idle connection.
  struct Entry {
    Time due{};
    Timer* timer = nullptr;
  };

  void advance(Timer& timer, Time due);
  void settle(Entry entry, std::size_t hole);
  void place(Entry entry, std::size_t index);

  Time next_due_ = kNever;
  std::vector<Entry> heap_;
};

}  // namespace tern::transport
