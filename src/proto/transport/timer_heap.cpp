#include "proto/transport/timer_heap.hpp"

namespace tern::transport {

[[gnu::noinline]] void TimerHeap::advance(Timer& timer, Time due) {
  if (timer.due == kNever) {
    timer.heap_index = static_cast<std::uint32_t>(heap_.size());
    heap_.push_back(&timer);
  }
  timer.due = due;
  settle(timer, timer.heap_index);
}

void TimerHeap::cancel(Timer& timer) {
  if (timer.due == kNever) {
    return;
  }
  timer.due = kNever;
  Timer* last = heap_.back();
  heap_.pop_back();
  if (last != &timer) {
    settle(*last, timer.heap_index);
  } else if (heap_.empty()) {
    next_due_ = kNever;
  }
}

// Moves the hole up or down until `timer` fits in it.
void TimerHeap::settle(Timer& timer, std::size_t hole) {
  while (hole > 0 && timer.due < heap_[(hole - 1) / 2]->due) {
    place(*heap_[(hole - 1) / 2], hole);
    hole = (hole - 1) / 2;
  }
  for (std::size_t child = (2 * hole) + 1; child < heap_.size(); child = (2 * hole) + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->due < heap_[child]->due) {
      ++child;
    }
    if (timer.due <= heap_[child]->due) {
      break;
    }
    place(*heap_[child], hole);
    hole = child;
  }
  place(timer, hole);
  next_due_ = heap_.front()->due;
}

void TimerHeap::place(Timer& timer, std::size_t index) {
  heap_[index] = &timer;
  timer.heap_index = static_cast<std::uint32_t>(index);
}

}  // namespace tern::transport
