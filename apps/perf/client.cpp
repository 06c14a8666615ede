#include "perf/client.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <thread>

#include "common/tool.hpp"
#include "perf/flow.hpp"
#include "perf/server.hpp"
#include "perf/server_thread.hpp"

namespace tern::perf {
namespace {

// Short, since a virtual machine's CPUs can move apart or together within seconds.
constexpr Seconds kRound{0.02};
constexpr std::size_t kPeersPerRound = 200;
constexpr Seconds kLongestWarmUp{0.1};

class Client {
 public:
  /// `local_server`, if any, is stepped along with the flows.
  Client(Context& context, const Address& server, const Trial& trial, Server* local_server)
      : trial_(trial), local_server_(local_server) {
    for (std::size_t i = 0; i < trial.peers; ++i) {
      flows_.emplace_back(context, i == 0 ? trial.port : 0, server, trial);
      if (trial.load != 0) {
        flows_.back().offer({trial.load / static_cast<double>(trial.peers), i});
      }
    }
    settle();
  }
  ~Client() { show(""); }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  Result run(BareLink* bare) {
    run_for(std::min(trial_.duration / 5, kLongestWarmUp));
    Result result = bare != nullptr ? run_beside(*bare) : run_for(trial_.duration);
    result.counters = flows_.front().counters();
    result.interrupted = is_interrupted();
    if (trial_.has_sequel && !result.interrupted) {
      flows_.front().promise_more();
    }
    std::uint64_t server_retransmits = 0;
    for (Flow& flow : flows_) {
      result.sent += flow.sent();
      result.delivered += flow.report().delivered;
      result.corrupt += std::max(flow.report().corrupt, flow.corrupt_answers());
      result.retransmits += flow.counters().retransmits;
      server_retransmits = std::max(server_retransmits, flow.report().retransmits);
      flow.close();
    }
    result.retransmits += server_retransmits;
    return result;
  }

 private:
  Result run_for(Seconds duration) {
    Result result;
    const std::uint64_t before = sum(delivered);
    const std::uint64_t side_before = sum(&Flow::side_stream_bytes);
    const Clock::time_point start = Clock::now();
    for (Flow& flow : flows_) {
      flow.run_until(start + std::chrono::duration_cast<Clock::duration>(duration),
                     result.round_trips);
    }
    stop_if_interrupted();
    settle();
    result.elapsed = Clock::now() - start;
    result.messages = sum(delivered) - before;
    result.side_stream_bytes = sum(&Flow::side_stream_bytes) - side_before;
    return result;
  }

  Result run_beside(BareLink& bare) {
    Result total;
    total.baselines.push_back(measure(bare));
    while (total.rounds.empty() || (total.elapsed < trial_.duration && !is_interrupted())) {
      // Each peer reports at the end of a round, which must not be much of it.
      const Result round = run_for(kRound * (1 + (flows_.size() / kPeersPerRound)));
      total.baselines.push_back(measure(bare));
      total.rounds.push_back(headline(trial_.plan.test, trial_.plan.size, round));
      total.round_trips.add(round.round_trips);
      total.messages += round.messages;
      total.side_stream_bytes += round.side_stream_bytes;
      total.elapsed += round.elapsed;
    }
    return total;
  }

  BareLink::Baseline measure(BareLink& bare) {
    flows_.front().switch_server_to_bare_link();
    settle();
    return bare.measure(trial_.plan, flows_.front().outgoing(), kRound);
  }

  // Steps until no flow is waiting.
  void settle() {
    constexpr unsigned kIdleRoundsPerYield = 256;
    const bool alone = flows_.size() == 1 && local_server_ == nullptr;
    for (unsigned idle_rounds = 0; std::ranges::any_of(flows_, &Flow::is_waiting);) {
      bool worked = false;
      // A step of a flow can start more than a step of the server handles.
      while (local_server_ != nullptr && local_server_->step()) {
        worked = true;
      }
      for (Flow& flow : flows_) {
        worked |= flow.step(alone);
      }
      stop_if_interrupted();
      if (on_terminal_ && trial_.watch->take_tick()) [[unlikely]] {
        show_progress();
      }
      idle_rounds = worked ? 0 : idle_rounds + 1;
      if (idle_rounds % kIdleRoundsPerYield == kIdleRoundsPerYield - 1) {
        std::this_thread::yield();
      }
    }
  }

  [[nodiscard]] bool is_interrupted() const { return trial_.interruption.stop_requested(); }

  void stop_if_interrupted() {
    if (is_interrupted()) [[unlikely]] {
      std::ranges::for_each(flows_, &Flow::stop_early);
    }
  }

  void show(const std::string& status) const {
    if (on_terminal_) {
      apps::tell(fmt::format("\r{}\x1b[K", status));
    }
  }

  void show_progress() const {
    show(fmt::format("{} B: {:.1f} of {:g} s, {} sent", trial_.plan.size,
                     Seconds(Clock::now() - started_).count(), trial_.duration.count(),
                     sum(&Flow::sent)));
  }

  static std::uint64_t delivered(const Flow& flow) { return flow.report().delivered; }

  template <class Count>
  [[nodiscard]] std::uint64_t sum(Count count) const {
    std::uint64_t total = 0;
    for (const Flow& flow : flows_) {
      total += std::invoke(count, flow);
    }
    return total;
  }

  Trial trial_;
  Server* local_server_;
  bool on_terminal_ = trial_.watch != nullptr && isatty(STDERR_FILENO) != 0;
  Clock::time_point started_ = Clock::now();
  std::deque<Flow> flows_;
};

}  // namespace

Result run_client(Context& context, const Address& server, const Trial& trial, BareLink* bare) {
  return Client(context, server, trial, nullptr).run(bare);
}

Result run_both_ends(Context& client, Context& server, const Trial& trial) {
  if (server.mode() == Mode::dedicated) {
    Server local(server, 0, nullptr);
    return Client(client, local.worker().address(), trial, &local).run(nullptr);
  }
  const ServerThread thread(server, 0);
  return run_client(client, thread.address(), trial, nullptr);
}

}  // namespace tern::perf
