#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <optional>
#include <ranges>

#include "common/tool.hpp"
#include "perf/client.hpp"
#include "perf/demo.hpp"
#include "perf/output.hpp"
#include "perf/server.hpp"

namespace tern::perf {
namespace {

std::vector<std::uint64_t> parse_sizes(std::string_view list) {
  std::vector<std::uint64_t> sizes;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view item(part.begin(), part.end());
    const std::size_t dots = item.find("..");
    std::uint64_t size = parse_size(item.substr(0, dots));
    const std::uint64_t last =
        dots == std::string_view::npos ? size : parse_size(item.substr(dots + 2));
    if (last > kLargestSize || size > last) {
      apps::usage_error(size > last ? "--size: a range must rise" : "--size: the most is 16G");
    }
    for (; size < last; size = std::max<std::uint64_t>(2 * size, 1)) {
      sizes.push_back(size);
    }
    sizes.push_back(last);
  }
  return sizes.empty() ? std::vector{parse_size(list)} : sizes;
}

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
            "--size", [this](const std::string& text) { sizes_ = parse_sizes(text); },
            fmt::format(
                "Bytes in a message, with K, M or G; default {}. A list, as in 0,1K..1M, is "
                "a sweep; a range doubles",
                test == Test::bw ? "1M" : "32"))
        ->type_name("BYTES");
    if (test != Test::lat) {
      command
          .add_option(
              "--load", trial_.load,
              "Offer this many messages a second, at random times, and report their latency")
          ->check(CLI::Range(0.001, 1e9))
          ->excludes("--bare");
    }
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
    const apps::Watch watch;
    tool_.start_eal();
    std::optional<BareLink> bare;
    Context context(tool_.config());
    Server server(context, tool_.port_or(kDefaultPort), open_bare(bare));
    apps::announce_listening(server.worker());
    std::string failure;
    const std::stop_callback wake(watch.interruption(), [&] { server.worker().wake(); });
    while (!watch.is_interrupted()) {
      if (!once_ || !server.is_finished()) {
        server.step(std::chrono::nanoseconds::max());
      } else if (!server.expects_more()) {
        break;
      } else if (!server.step(context.settings().peer_timeout) && !watch.is_interrupted()) {
        throw std::runtime_error("the client did not come back for the rest of its sweep");
      }
      if (server.has_failure()) {
        failure = server.take_failure();
        if (!once_) {
          apps::tell(fmt::format("tern-perf: {}\n", failure));
        }
      }
    }
    if (once_ && !failure.empty()) {
      throw std::runtime_error(failure);
    }
  }

  void measure(Test test) {
    const std::optional<Address> peer = tool_.peer();
    if (!peer && serve_link_.empty()) {
      apps::usage_error("give --peer IP[:PORT], where `tern-perf serve` is running");
    }
    std::vector<Trial> trials = plan_trials(test);
    apps::Watch watch;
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
    Printer printer(context.mode(), tool_.config().link,
                    json_               ? Printer::Form::json
                    : trials.size() > 1 ? Printer::Form::table
                                        : Printer::Form::text);
    BareLink* const bare_link = open_bare(bare);
    for (Trial& trial : trials) {
      trial.watch = &watch;
      trial.has_sequel = &trial != &trials.back();
      const Result result = server
                                ? run_both_ends(context, *server, trial)
                                : run_client(context, peer.value_or(Address{}), trial, bare_link);
      printer.print(trial, result);
      require_intact(result);
      if (result.interrupted) {
        throw std::runtime_error(fmt::format("interrupted after {:.1f} s", result.elapsed.count()));
      }
    }
  }

  std::vector<Trial> plan_trials(Test test) {
    const auto api =
        static_cast<Api>(std::find(kApiNames.begin(), kApiNames.end(), api_) - kApiNames.begin());
    if (sizes_.empty()) {
      const std::uint64_t usual_size = test == Test::bw ? 1U << 20U : 32;
      sizes_ = {api == Api::atomic ? 8 : usual_size};
    }
    std::vector<Trial> trials;
    trials.reserve(sizes_.size());
    for (const std::uint64_t size : sizes_) {
      complete_trial({test, verify_ ? 1U : 0U, size, window_, api});
      trials.push_back(trial_);
    }
    return trials;
  }

  void complete_trial(const Plan& given) {
    Plan& plan = trial_.plan = given;
    const Api api = plan.api;
    if (api == Api::atomic && plan.size != 4 && plan.size != 8) {
      apps::usage_error("--size: an atomic has 4 or 8 bytes");
    }
    if (api == Api::stream && plan.size == 0) {
      apps::usage_error("--size: a stream needs at least one byte");
    }
    if (std::isnan(seconds_ + trial_.load)) {
      apps::usage_error("--seconds and --load must be numbers");
    }
    // By default, one window's worth of messages takes a moment, for all the peers together.
    const std::uint64_t brief = (std::uint64_t{64} << 20U) / std::max<std::uint64_t>(plan.size, 1);
    if (window_ == 0) {
      plan.window = std::max<std::uint64_t>(std::min({default_window(plan.test, api), brief,
                                                      tool_.config().settings.max_operations / 4}) /
                                                trial_.peers,
                                            1);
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
  std::vector<std::uint64_t> sizes_;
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
