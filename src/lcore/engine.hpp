#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include <tern/config.hpp>
#include <tern/counters.hpp>

#include "lcore/absence.hpp"
#include "lcore/clock.hpp"
#include "mempool/attachments.hpp"
#include "mempool/transmit_batch.hpp"
#include "pmd_glue/link.hpp"
#include "proto/messaging/endpoint.hpp"
#include "proto/transport/scheduler.hpp"

namespace tern::lcore {

inline void add_counters(Counters& sum, const Counters& more) {
  for (const CounterField& field : counter_fields()) {
    sum.*field.value += more.*field.value;
  }
}

/// Joins one queue of each link to the endpoints of the workers that live on it. It has no thread
/// or clock of its own: an engine lcore, a polling worker, a caretaker or the simulator turns it.
class Engine {
 public:
  /// Opens the next queue of each link. Throws Error.
  Engine(std::span<link::Link* const> links, const Faults& faults, std::size_t source_ports);

  /// The link's part of `options`, and the port if it is 0, are filled in here. Throws Error.
  messaging::Endpoint& add_endpoint(transport::Options options, transport::Random& random);
  void remove_endpoint(const messaging::Endpoint& endpoint);

  /// Does a bounded amount of everything. Returns whether any frame came or went.
  ///
  /// A caller that would only turn again can say that it is `waiting`. An idle engine then tries
  /// the link several times, which finds a frame sooner than whole turns would.
  bool turn(Time now, bool waiting = false) {
    set_time(now);
    if (attachments_.is_recalling()) [[unlikely]] {
      push_links();
    }
    scheduler_.run_timers();
    scheduler_.release_deferred();
    const bool sent = transmit();
    const bool received = receive(waiting && !sent ? quick_polls_ : 1);
    return (received && transmit()) || sent || received;
  }

  /// A poll that is a system call can be held up for long, which would falsify round trips. With a
  /// clock, the engine reads it again after one that finds frames.
  void lend_clock(const Clock& clock) { clock_ = quick_polls_ == 1 ? &clock : nullptr; }

  /// For a caller that knows when frames arrive, and leaves out the polls that would find none.
  void skip_empty_polls(Time until);

  /// Call before operations that start timers or send: connect, close, transmit().
  void set_time(Time now) { scheduler_.set_time(std::max(now, scheduler_.now())); }

  /// Sends a burst of what is ready. Returns whether a link took anything.
  bool transmit() { return (scheduler_.has_ready() || has_frames_waiting()) && transmit_burst(); }

  /// Asks the links for every buffer that they may still be reading. Turn until is_recalling()
  /// ends.
  void recall_attachments();
  [[nodiscard]] bool is_recalling() const { return attachments_.is_recalling(); }

  [[nodiscard]] transport::Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] bool has_frames_waiting() const {
    return !first_.batch.empty() ||
           std::ranges::any_of(others_, [](const auto& rail) { return !rail->batch.empty(); });
  }

  // In engine_monitoring.cpp.

  /// The endpoint's counters together with the queues'.
  [[nodiscard]] Counters counters(const messaging::Endpoint& endpoint) const;

  struct QueueReport {
    void add(const QueueReport& other);

    std::uint64_t frames_in = 0;
    std::uint64_t frames_out = 0;
    std::uint64_t frames_waiting = 0;
    std::uint64_t overruns = 0;
    Counters counters{};
  };
  [[nodiscard]] QueueReport report(std::size_t index) const;
  [[nodiscard]] link::Readiness readiness(const Route& route) {
    return rail(route.rail).queue->readiness(route.to);
  }
  void count_mbufs(mem::Census& census) const;

  void set_faults(Faults faults);
  /// The settings that size memory must be as they were.
  void follow(const Settings& settings);

 private:
  struct Rail {
    explicit Rail(link::Link& of_link);

    link::Link& link;
    Counters counters;
    std::unique_ptr<link::Queue> queue;
    std::uint64_t frames_in = 0;
    std::uint64_t frames_out = 0;
    Absence absence;
    TransmitBatch batch;
  };

  [[nodiscard]] std::size_t rails() const { return 1 + others_.size(); }
  [[nodiscard]] Rail& rail(std::size_t index) { return index == 0 ? first_ : *others_[index - 1]; }
  [[nodiscard]] const Rail& rail(std::size_t index) const {
    return index == 0 ? first_ : *others_[index - 1];
  }
  [[nodiscard]] std::vector<const mem::MbufPool*> pools() const;
  [[nodiscard]] std::uint32_t smallest_pool() const;
  std::uint16_t bind(std::uint16_t port);
  void unbind(std::uint16_t port, std::size_t count);
  bool transmit_burst();
  bool transmit_on(Rail& rail);
  bool receive(unsigned tries);
  bool receive_on(Rail& rail, unsigned tries);
  bool receive_on_all();
  void push_links();

  unsigned quick_polls_;
  const Clock* clock_ = nullptr;
  Rail first_;
  std::vector<std::unique_ptr<Rail>> others_;
  mem::Attachments attachments_;
  transport::Scheduler scheduler_;
  messaging::MbufAllowance allowance_;
  mem::ZeroedArray<messaging::Endpoint*> by_port_{std::size_t{UINT16_MAX} + 1};
  std::size_t most_timers_ = 0;
  Time next_push_{};
  LinkTraits traits_;
  std::vector<transport::Rail> descriptions_;
  std::unordered_map<std::uint16_t, std::unique_ptr<messaging::Endpoint>> endpoints_;
};

}  // namespace tern::lcore
