#include "fabric/reporter.hpp"

namespace tern::fabric {

void Reporter::stop_feeding() {
  for (const Side& side : sides_) {
    if (side.queue) {
      (*side.queue)->feeders.remove(endpoint_);
    }
  }
  for (const auto& counter : counters_) {
    if (counter) {
      (*counter)->feeders.remove(endpoint_);
    }
  }
}

void Reporter::bind(CompletionQueue& queue, std::uint64_t flags) {
  require((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) == 0, FI_EBADFLAGS);
  for (std::size_t index = 0; index < sides_.size(); ++index) {
    if ((flags & kCounted[index]) != 0) {
      require(!sides_[index].queue);
      sides_[index].queue.emplace(queue);
      sides_[index].is_selective = (flags & FI_SELECTIVE_COMPLETION) != 0;
      queue.feeders.add(endpoint_);
    }
  }
}

void Reporter::bind(Counter& counter, std::uint64_t flags) {
  for (std::size_t index = 0; index < kCounted.size(); ++index) {
    if ((flags & kCounted[index]) != 0) {
      require(!counters_[index]);
      counters_[index].emplace(counter);
      counted_ |= kCounted[index];
      counter.feeders.add(endpoint_);
    }
  }
}

Counter* Reporter::find_counter(std::uint64_t kind) const {
  for (std::size_t index = 0; index < kCounted.size(); ++index) {
    if (const auto& counter = counters_[index]; counter && (kind & kCounted[index]) != 0) {
      return &**counter;
    }
  }
  return nullptr;
}

}  // namespace tern::fabric
