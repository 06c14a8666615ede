#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <optional>

#include "common/tool.hpp"
#include "perf/client.hpp"
#include "perf/demo.hpp"
#include "perf/options.hpp"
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
        .add_option(
            "--bare", bare_port_,
            "A second DPDK port to the other end, or udp:IP:PORT at the server, to time the "
            "bare link between rounds")
        ->type_name("DEVICE");
    command.add_option("--bare-mtu", bare_mtu_, "Its MTU")
        ->capture_default_str()
        ->check(CLI::Range(1000, 9000))
        ->needs("--bare");
  }

  void add_test(CLI::App& command, Test test) {
    tool_.add_peer_option(command);
    add_common_options(command);
    command
        .add_option("--serve-link", serve_link_,
                    "In place of --peer: run the server in this process, on this link. With "
                    "`ring`, the two ends are on a ring port pair")
        ->excludes("--peer")
        ->excludes("--bare");
    options_.add_to(command, test);
    if (test != Test::lat) {
      command.get_option("--load")->excludes("--bare");
    }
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
    Server server(context, tool_.port_or(kDefaultPort), open_bare(bare, true));
    apps::announce_listening(server.worker().address());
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
    std::vector<Trial> trials = options_.plan(test, tool_.config().settings);
    if (trials.front().plan.aliases != 0 && tool_.config().secret) {
      apps::usage_error("--nat: a secret cannot cross it");
    }
    apps::Watch watch;
    tool_.start_eal();
    std::optional<BareLink> bare;
    std::optional<RingPortPair> ports;
    std::optional<Context> server;
    Config own = tool_.config();
    if (!peer) {
      Config config = own;
      config.link = serve_link_;
      if (serve_link_ == "ring") {
        if (own.link != Config().link) {
          apps::usage_error("--serve-link ring is both ends' link; give no other");
        }
        config.link = ports.emplace().link(0);
        own.link = ports->link(1);
      }
      ++config.faults.seed;
      server.emplace(config);
    }
    Context context(own);
    Printer printer(context.mode(), own.link,
                    json_               ? Printer::Form::json
                    : trials.size() > 1 ? Printer::Form::table
                                        : Printer::Form::text);
    BareLink* const bare_link = open_bare(bare, false);
    for (Trial& trial : trials) {
      trial.port = tool_.port_or(0);
      trial.link = own.link;
      trial.interruption = watch.interruption();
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

  BareLink* open_bare(std::optional<BareLink>& bare, bool serves) const {
    return bare_port_.empty() ? nullptr : &bare.emplace(bare_port_, serves, bare_mtu_);
  }

  apps::Tool tool_;
  std::function<void()> action_;
  TrialOptions options_;
  std::string bare_port_;
  std::uint16_t bare_mtu_ = 1500;
  std::string serve_link_;
  bool once_ = false;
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
