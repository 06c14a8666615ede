// tern-perf-fabric: tern-perf's tests through libfabric, and so for any provider.
#include <fmt/core.h>
#include <poll.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <bit>

#include "common/tool.hpp"
#include "perf/fabric_endpoint.hpp"
#include "perf/options.hpp"

namespace tern::perf {
namespace {

/// Each operation's context says what it is.
enum class Event : std::uint8_t { none, sent, data, receipt, stop, count };

/// One end. A provider may complete a send as soon as it has copied it, so the server sends a
/// receipt for each half window of tagged messages.
class End {
 public:
  End(const std::string& provider, const Plan& plan)
      : plan_(plan),
        outgoing_(plan, plan.size, plan.window),
        incoming_(plan, plan.size, plan.window),
        fabric_(provider, plan.api, incoming_.all(), STDIN_FILENO),
        window_(std::min(plan.window, fabric_.queue_limit - kControlReceives)),
        per_receipt_((window_ + 1) / 2) {}

  void add_aliases(const std::string& link) { fabric_.add_aliases(link, plan_.connections()); }

  void serve() {
    receive({}, Event::stop);
    const std::uint64_t posted_ahead = plan_.api == Api::tag ? window_ : 0;
    for (std::uint64_t posted = 0, answered = 0; seen(Event::stop) == 0; poll()) {
      const std::uint64_t step = plan_.test == Test::lat ? 1 : per_receipt_;
      for (; answered + step <= seen(Event::data); answered += step) {
        plan_.test == Test::lat ? start(0) : send({}, Event::receipt);
      }
      for (; posted < seen(Event::data) + posted_ahead; ++posted) {
        receive(incoming_[posted % window_], Event::data);
      }
    }
    send({}, Event::stop);
    linger();
  }

  Result run_for(Seconds duration) {
    Result result;
    const Clock::time_point begun = Clock::now();
    for (Clock::time_point now = begun; now - begun < duration;) {
      plan_.test == Test::lat ? ping() : fill_window();
      const Clock::time_point before = std::exchange(now, Clock::now());
      result.round_trips.add(now - before);
    }
    while (plan_.test != Test::lat && confirmed() != started_) {
      poll();
    }
    result.elapsed = Clock::now() - begun;
    result.messages = started_ - std::exchange(counted_, started_);
    return result;
  }

  void stop_server() {
    receive({}, Event::stop);
    send({}, Event::stop);
    await(Event::stop, 1);
    linger();
  }

 private:
  static constexpr std::size_t kControlReceives = 4;

  static void* context_of(Event event) { return std::bit_cast<void*>(std::size_t(event)); }
  std::uint64_t& seen(Event event) { return seen_[static_cast<std::size_t>(event)]; }

  void poll() {
    for (const fi_cq_entry& entry : fabric_.poll()) {
      ++seen_.at(std::bit_cast<std::size_t>(entry.op_context));
    }
  }
  void await(Event event, std::uint64_t count) {
    while (seen(event) < count) {
      poll();
    }
  }
  // The other end may still need an acknowledgement.
  void linger() {
    for (const Clock::time_point begun = Clock::now(); Clock::now() - begun < Seconds(0.02);) {
      poll();
    }
  }

  template <class Call>
  void insist(Call call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) {
      poll();
    }
    check_fabric(result, "starting an operation");
  }
  void receive(std::span<std::byte> buffer, Event event) {
    insist([&] {
      return fi_trecv(fabric_.endpoint, buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC,
                      static_cast<Tag>(event), 0, context_of(event));
    });
  }
  void send(std::span<const std::byte> bytes, Event event, std::size_t peer = 0) {
    const auto tag = static_cast<Tag>(event);
    const fi_addr_t to = fabric_.others[peer];
    insist([&] {
      return bytes.size() <= fabric_.inject_limit &&
                     (plan_.test == Test::lat || event != Event::data)
                 ? fi_tinject(fabric_.endpoint, bytes.data(), bytes.size(), to, tag)
                 : fi_tsend(fabric_.endpoint, bytes.data(), bytes.size(), nullptr, to, tag,
                            context_of(Event::sent));
    });
  }

  void start(std::size_t place) {
    ++started_;
    const std::span<std::byte> bytes = outgoing_[place];
    const std::size_t peer = plan_.aliases == 0 ? 0 : place % plan_.connections();
    if (plan_.api == Api::tag) {
      send(bytes, Event::data, peer);
      return;
    }
    const fi_addr_t to = fabric_.others[peer];
    const std::uint64_t at = fabric_.address + incoming_.offset_of(place);
    void* const context = context_of(Event::sent);
    insist([&] {
      if (plan_.api == Api::atomic) {
        return fi_fetch_atomic(fabric_.endpoint, &kOne, 1, nullptr, bytes.data(), nullptr, to,
                               fabric_.address, fabric_.key,
                               plan_.size == 4 ? FI_UINT32 : FI_UINT64, FI_SUM, context);
      }
      return plan_.api == Api::put ? fi_write(fabric_.endpoint, bytes.data(), bytes.size(), nullptr,
                                              to, at, fabric_.key, context)
                                   : fi_read(fabric_.endpoint, bytes.data(), bytes.size(), nullptr,
                                             to, at, fabric_.key, context);
    });
  }

  void ping() {
    start(0);
    if (plan_.api == Api::tag) {
      receive(incoming_[0], Event::data);
    }
    await(plan_.api == Api::tag ? Event::data : Event::sent, started_);
  }

  std::uint64_t confirmed() {
    return plan_.api == Api::tag ? seen(Event::receipt) * per_receipt_ : seen(Event::sent);
  }
  void fill_window() {
    while (started_ - confirmed() > per_receipt_) {
      poll();
    }
    if (plan_.api == Api::tag) {
      receive({}, Event::receipt);
    }
    const std::size_t first = started_ / per_receipt_ % 2 * (window_ - per_receipt_);
    for (std::size_t i = 0; i < per_receipt_; ++i) {
      start(first + i);
    }
  }

  static constexpr std::uint64_t kOne = 1;

  Plan plan_;
  Buffers outgoing_;
  Buffers incoming_;
  FabricEndpoint fabric_;
  std::uint64_t window_;
  std::uint64_t per_receipt_;
  std::uint64_t started_ = 0;
  std::uint64_t counted_ = 0;
  std::array<std::uint64_t, static_cast<std::size_t>(Event::count)> seen_{};
};

}  // namespace
}  // namespace tern::perf

int main(int argc, char** argv) try {
  using namespace tern::perf;
  CLI::App app("Run it twice, with the same options and the two ends of a socket as stdin.");
  std::string provider;
  bool serves = false;
  TrialOptions options;
  app.require_subcommand(1);
  app.add_option("--provider", provider)->required();
  app.add_flag("--serve", serves);
  const CLI::App& lat = *app.add_subcommand("lat");
  options.add_to(*app.get_subcommand("lat"), Test::lat);
  options.add_to(*app.add_subcommand("rate"), Test::rate);
  CLI11_PARSE(app, argc, argv);
  // A memif client's server must be running first.
  pollfd introduction{STDIN_FILENO, POLLIN, 0};
  poll(&introduction, 1, serves ? 0 : -1);
  // Each outlives the start of the next, which keeps a DPDK port open.
  std::unique_ptr<End> end;
  for (const Trial& trial : options.plan(lat.parsed() ? Test::lat : Test::rate, {})) {
    const Plan& plan = trial.plan;
    if ((plan.api != Api::tag && !plan.is_remote_access()) ||
        plan.verify + plan.beside_stream != 0 || trial.peers != 1 || trial.load != 0 ||
        trial.zero_copy) {
      tern::apps::usage_error(
          "only --size, --window, --seconds, --cold, --peers with --nat, and --api "
          "tag|put|get|atomic apply");
    }
    end = std::make_unique<End>(provider, plan);
    if (serves) {
      end->serve();
      continue;
    }
    if (plan.aliases != 0) {
      const char* link = secure_getenv("FI_TERN_LINK");
      end->add_aliases(link != nullptr ? link : "");
    }
    end->run_for(trial.duration / 3);
    fmt::print("{}\n", headline(plan.test, plan.size, end->run_for(trial.duration)));
    end->stop_server();
  }
  return 0;
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
