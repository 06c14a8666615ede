#pragma once

#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

#include <tern/counters.hpp>

#include "mempool/census.hpp"
#include "mempool/datagram.hpp"

namespace tern::link {

/// Frames that wait, briefly, until their destination has been looked up.
class WaitingFrames {
 public:
  explicit WaitingFrames(Counters& counters) : counters_(counters) { frames_.reserve(kMost); }

  [[nodiscard]] bool empty() const { return frames_.empty(); }

  /// Takes the frame, to keep or to drop and count.
  void add(Outgoing& outgoing, Time now) {
    if (frames_.size() < kMost && outgoing.frame.flatten()) {
      frames_.push_back({std::move(outgoing), now});
    } else {
      outgoing.frame = {};
      ++counters_.link_dropped_no_route;
    }
  }

  /// `send(Outgoing&)` returns whether it took the frame.
  template <class Send>
  void retry(Time now, Send send) {
    std::erase_if(frames_, [&](Waiting& waiting) {
      if (send(waiting.outgoing)) {
        return true;
      }
      const bool expired = now - waiting.since > kPatience;
      counters_.link_dropped_no_route += expired ? 1 : 0;
      return expired;
    });
  }

  void count_mbufs(mem::Census& census) const {
    for (const Waiting& waiting : frames_) {
      census.add(mem::Census::sending, waiting.outgoing.frame.get());
    }
  }

 private:
  static constexpr std::size_t kMost = 64;
  static constexpr Duration kPatience = std::chrono::milliseconds(100);

  struct Waiting {
    Outgoing outgoing;
    Time since;
  };

  Counters& counters_;
  std::vector<Waiting> frames_;
};

}  // namespace tern::link
