#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "fabric/completion_queue.hpp"
#include "fabric/counter.hpp"

namespace tern::fabric {

/// The queues and counters that are bound to one endpoint.
class Reporter {
 public:
  explicit Reporter(Feeder& endpoint) : endpoint_(endpoint) {}

  void bind(CompletionQueue& queue, std::uint64_t flags);
  void bind(Counter& counter, std::uint64_t flags);

  /// Reading them no longer drives the endpoint. Call it before the endpoint goes.
  void stop_feeding();

  /// `kind` is a completion's flags. These give null if none is bound.
  [[nodiscard]] CompletionQueue* queue_for(std::uint64_t kind) const {
    const Side& side = side_for(kind);
    return side.queue ? &**side.queue : nullptr;
  }
  [[nodiscard]] Counter* counter_for(std::uint64_t kind) const {
    return (kind & counted_) != 0 ? find_counter(kind) : nullptr;
  }

  /// Adds FI_COMPLETION to a call's flags, unless the queue is selective.
  [[nodiscard]] std::uint64_t with_completion(std::uint64_t kind, std::uint64_t flags) const {
    return side_for(kind).is_selective ? flags : flags | FI_COMPLETION;
  }

 private:
  struct Side {
    std::optional<Use<CompletionQueue>> queue;
    bool is_selective = false;
  };

  static constexpr std::array<std::uint64_t, 6> kCounted{FI_SEND,  FI_RECV,        FI_READ,
                                                         FI_WRITE, FI_REMOTE_READ, FI_REMOTE_WRITE};

  [[nodiscard]] const Side& side_for(std::uint64_t kind) const {
    return sides_[(kind & (FI_RECV | FI_REMOTE_WRITE)) != 0 ? 1 : 0];
  }

  [[nodiscard]] Counter* find_counter(std::uint64_t kind) const;

  Feeder& endpoint_;
  /// The kinds that have a counter.
  std::uint64_t counted_ = 0;
  /// Transmit, then receive.
  std::array<Side, 2> sides_;
  std::array<std::optional<Use<Counter>>, kCounted.size()> counters_;
};

}  // namespace tern::fabric
