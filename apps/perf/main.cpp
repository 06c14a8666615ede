#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <optional>

#include "common/tool.hpp"
#include "perf/client.hpp"
#include "perf/demo.hpp"
#include "perf/output.hpp"
#include "perf/server.hpp"

namespace tern::perf {
namespace {

class PerfTool {
 public:
  int run(int argc, char** argv) {
    CLI::App app("Measures Tern's latency, message rate and bandwidth.", "tern-perf");
    app.require_subcommand(1);
    app.add_subcommand("demo", "Both ends in this process, over a ring port pair; needs no set-up")
        ->callback([this] { action_ = [this] { demo(); }; });
    CLI::App& serve_command = *app.add_subcommand("serve", "Serve any test");
    serve_command.add_flag("--once", once_, "End with the first client");
    add_common_options(serve_command);
    serve_command.callback([this] { action_ = [this] { serve(); }; });
    add_test(*app.add_subcommand("lat", "One message at a time, echoed"), Test::lat);
    add_test(*app.add_subcommand("rate", "Small messages one way"), Test::rate);
    add_test(*app.add_subcommand("bw", "Large messages one way"), Test::bw);
    return tool_.run(app, argc, argv, [this] { action_(); });
  }

 private:
  void add_common_options(CLI::App& command) {
    tool_.add_link_options(command);
    command
        .add_option("--bare", bare_port_,
                    "A second DPDK port to the other end, to time the bare link between rounds")
        ->type_name("DEVICE");
  }

  void add_test(CLI::App& command, Test test) {
    tool_.add_peer_option(command);
    add_common_options(command);
    command
        .add_option("--serve-link", serve_link_,
                    "In place of --peer: run the server in this process, on this link")
        ->excludes("--peer")
        ->excludes("--bare");
    command.add_option("--api", api_, "The service to use")
        ->capture_default_str()
        ->check(CLI::IsMember(std::vector<std::string>(kApiNames.begin(), kApiNames.end())));
    command
        .add_option_function<std::string>(
            "--size", [this](const std::string& text) { size_ = parse_size(text); },
            test == Test::bw ? "Bytes in a message, with K, M or G; default 1M"
                             : "Bytes in a message, with K, M or G; default 32")
        ->type_name("BYTES");
    command
        .add_option(
            "--window", window_,
            fmt::format("Messages in flight to each peer; default {}", default_window(test)))
        ->check(CLI::Range(std::uint64_t{1}, test == Test::lat ? 1 : kLargestWindow));
    command.add_option("--seconds", seconds_, "How long to measure, after a warm-up")
        ->capture_default_str()
        ->check(CLI::Range(0.001, 86400.0));
    command.add_option("--peers", trial_.peers, "Client workers, each a peer of the server")
        ->capture_default_str()
        ->check(CLI::Range(1, 4096));
    command.add_flag("--verify", verify_, "Check every byte of every message, and their order");
    command.add_flag("--zero-copy", trial_.zero_copy, "Send from registered memory");
    command.add_flag("--json", json_, "Print one JSON object");
    command.callback([this, test] { action_ = [this, test] { measure(test); }; });
  }

  void demo() {
    tool_.start_eal(true);
    run_demo();
  }

  void serve() {
    tool_.start_eal();
    std::optional<BareLink> bare;
    Context context(tool_.config());
    Server server(context, tool_.port_or(kDefaultPort), open_bare(bare));
    apps::announce_listening(server.worker());
    std::string failure;
    while (!(once_ && server.is_finished())) {
      server.step(std::chrono::nanoseconds::max());
      if (server.has_failure()) {
        failure = server.take_failure();
        if (!once_) {
          apps::tell(fmt::format("tern-perf: {}\n", failure));
        }
      }
    }
    if (!failure.empty()) {
      throw std::runtime_error(failure);
    }
  }

  void measure(Test test) {
    const std::optional<Address> peer = tool_.peer();
    if (!peer && serve_link_.empty()) {
      apps::usage_error("give --peer IP[:PORT], where `tern-perf serve` is running");
    }
    complete_trial(test);
    tool_.start_eal();
    std::optional<BareLink> bare;
    std::optional<Context> server;
    if (!peer) {
      Config config = tool_.config();
      config.link = serve_link_;
      ++config.faults.seed;
      server.emplace(config);
    }
    Context context(tool_.config());
    const Result result =
        server ? run_both_ends(context, *server, trial_)
               : run_client(context, peer.value_or(Address{}), trial_, open_bare(bare));
    print_result(trial_, result, context.mode(), tool_.config().link, json_);
    require_intact(result);
  }

  void complete_trial(Test test) {
    Plan& plan = trial_.plan;
    const auto api =
        static_cast<Api>(std::find(kApiNames.begin(), kApiNames.end(), api_) - kApiNames.begin());
    const std::uint64_t usual_size = test == Test::bw ? 1U << 20U : 32;
    plan = {test, verify_ ? 1U : 0U, size_.value_or(api == Api::atomic ? 8 : usual_size), window_,
            api};
    if (api == Api::atomic && plan.size != 4 && plan.size != 8) {
      apps::usage_error("--size: an atomic has 4 or 8 bytes");
    }
    if (api == Api::stream && plan.size == 0) {
      apps::usage_error("--size: a stream needs at least one byte");
    }
    if (std::isnan(seconds_)) {
      apps::usage_error("--seconds: not a number");
    }
    if (plan.size > kLargestSize) {
      apps::usage_error("--size: the most is 16G");
    }
    // By default, one window's worth of messages takes a moment, for all the peers together.
    const std::uint64_t brief = (std::uint64_t{64} << 20U) / std::max<std::uint64_t>(plan.size, 1);
    if (window_ == 0) {
      plan.window =
          std::max<std::uint64_t>(std::min(default_window(test, api), brief) / trial_.peers, 1);
    }
    const std::uint64_t most =
        std::min(plan.window_limit(), tool_.config().settings.max_operations);
    if (plan.window > most) {
      apps::usage_error(
          fmt::format("--window: at most {} with this size, --verify and settings", most));
    }
    trial_.duration = Seconds(seconds_);
    trial_.port = tool_.port_or(0);
  }

  BareLink* open_bare(std::optional<BareLink>& bare) const {
    return bare_port_.empty() ? nullptr : &bare.emplace(bare_port_);
  }

  apps::Tool tool_;
  std::function<void()> action_;
  Trial trial_;
  std::optional<std::uint64_t> size_;
  std::uint64_t window_ = 0;
  double seconds_ = 1;
  std::string api_ = "tag";
  std::string bare_port_;
  std::string serve_link_;
  bool once_ = false;
  bool verify_ = false;
  bool json_ = false;
};

}  // namespace
}  // namespace tern::perf

int main(int argc, char** argv) try {
  return tern::perf::PerfTool().run(argc, argv);
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
