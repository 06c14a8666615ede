#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include <tern/config.hpp>
#include <tern/counters.hpp>

#include "mempool/datagram.hpp"
#include "pmd_glue/link.hpp"
#include "proto/messaging/endpoint.hpp"
#include "proto/transport/scheduler.hpp"

namespace tern::lcore {

/// Joins one queue of a link to the endpoints of the workers that live on it. It has no thread and
/// no clock: an engine lcore, a polling worker, a caretaker or the simulator turns it.
class Engine {
 public:
  /// Null if the link has no queue left.
  static std::unique_ptr<Engine> open(link::Link& link, const Faults& faults);

  /// `options.link` and the port, if it is 0, are filled in here. Throws Error.
  messaging::Endpoint& add_endpoint(transport::Options options, transport::Random& random);
  void remove_endpoint(const messaging::Endpoint& endpoint);

  /// Does a bounded amount of everything. Returns whether any frame came or went.
  ///
  /// A caller that would only turn again can say that it is `waiting`. An idle engine then tries
  /// the link several times, which finds a frame sooner than whole turns would.
  bool turn(Time now, bool waiting = false) {
    set_time(now);
    scheduler_.run_timers();
    scheduler_.release_deferred();
    const bool sent = transmit();
    const bool received = receive(waiting && !sent ? quick_polls_ : 1);
    return (received && transmit()) || sent || received;
  }

  /// Call before operations that start timers or send: connect, close, transmit().
  void set_time(Time now) { scheduler_.set_time(std::max(now, scheduler_.now())); }

  /// Sends a burst of what is ready. Returns whether the link took anything.
  bool transmit() { return (scheduler_.has_ready() || !batch_.empty()) && transmit_burst(); }

  [[nodiscard]] transport::Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] bool has_frames_waiting() const { return !batch_.empty(); }

  /// The endpoint's counters together with the queue's.
  [[nodiscard]] Counters counters(const messaging::Endpoint& endpoint) const;

 private:
  explicit Engine(link::Link& link);

  bool transmit_burst();
  bool receive(unsigned tries);
  messaging::Endpoint* endpoint_at(std::uint16_t port);

  link::Link& link_;
  unsigned quick_polls_;
  Counters link_counters_;
  std::unique_ptr<link::Queue> queue_;
  TransmitBatch batch_;
  transport::Scheduler scheduler_;
  messaging::MbufAllowance allowance_;
  /// The endpoint that the latest frame was for.
  messaging::Endpoint* recent_ = nullptr;
  std::size_t most_timers_ = 0;
  std::unordered_map<std::uint16_t, std::unique_ptr<messaging::Endpoint>> endpoints_;
};

}  // namespace tern::lcore
