#include "proto/transport/timer_heap.hpp"

#include <algorithm>

namespace tern::transport {
namespace {

constexpr std::size_t kChildren = 4;

}  // namespace

[[gnu::noinline]] void TimerHeap::advance(Timer& timer, Time due) {
  if (timer.due == kNever) {
    timer.heap_index = static_cast<std::uint32_t>(heap_.size());
    heap_.emplace_back();
  }
  timer.due = due;
  settle({due, &timer}, timer.heap_index);
}

void TimerHeap::cancel(Timer& timer) {
  if (timer.due == kNever) {
    return;
  }
  timer.due = kNever;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (last.timer != &timer) {
    settle(last, timer.heap_index);
  } else if (heap_.empty()) {
    next_due_ = kNever;
  }
}

// Moves the hole up or down until `entry` fits in it.
void TimerHeap::settle(Entry entry, std::size_t hole) {
  while (hole > 0 && entry.due < heap_[(hole - 1) / kChildren].due) {
    place(heap_[(hole - 1) / kChildren], hole);
    hole = (hole - 1) / kChildren;
  }
  for (std::size_t first = 0; (first = (kChildren * hole) + 1) < heap_.size();) {
    const Entry* child = std::ranges::min_element(
        &heap_[first], heap_.data() + std::min(first + kChildren, heap_.size()), {}, &Entry::due);
    if (entry.due <= child->due) {
      break;
    }
    place(*child, hole);
    hole = static_cast<std::size_t>(child - heap_.data());
  }
  place(entry, hole);
  next_due_ = heap_.front().due;
}

void TimerHeap::place(Entry entry, std::size_t index) {
  heap_[index] = entry;
  entry.timer->heap_index = static_cast<std::uint32_t>(index);
}

}  // namespace tern::transport
