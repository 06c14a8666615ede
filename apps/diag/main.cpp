#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "common/tool.hpp"
#include "diag/attached.hpp"
#include "diag/commands.hpp"
#include "diag/doctor.hpp"
#include "diag/node.hpp"
#include "diag/prometheus.hpp"
#include "diag/top.hpp"

namespace tern::diag {
namespace {

class DiagTool {
 public:
  int run(int argc, char** argv) {
    CLI::App app(
        "Tries links and paths, makes traffic, and looks into running applications. With no "
        "subcommand it opens the link, and takes commands; type `help`.",
        "tern-diag");
    app.require_subcommand(0, 1);
    add_shell_options(app);
    tool_.add_peer_option(app);
    tool_.add_link_options(app);
    add_shell_options(
        add_looker(app, "attach", "Take commands about a running process", &DiagTool::attach));
    CLI::App& top = add_looker(app, "top", "Show a running process's rates", &DiagTool::top);
    top.add_option("--interval", interval_, "Seconds between views")
        ->capture_default_str()
        ->check(CLI::Range(0.01, 86400.0));
    top.add_option("--count", count_, "Print this many views, and end")->check(CLI::PositiveNumber);
    add_looker(app, "metrics", "Print a running process's figures for Prometheus",
               &DiagTool::metrics);
    app.add_subcommand("doctor",
                       "Check this machine, and print the command that fixes each problem")
        ->callback([this] { action_ = &DiagTool::doctor; })
        ->add_option("--root", root_, "Read sys, proc and dev under this folder instead")
        ->check(CLI::ExistingDirectory);
    return tool_.run(app, argc, argv, [this] {
      hold_signals();
      (this->*action_)();
    });
  }

 private:
  using Action = void (DiagTool::*)();

  void add_shell_options(CLI::App& command) {
    command.add_flag("-i,--interactive", interactive_, "Give a prompt, also after a script");
    command
        .add_option("--script", script_, "Run these commands; the status is 1 if any of them fails")
        ->check(CLI::ExistingFile);
  }

  CLI::App& add_looker(CLI::App& app, const char* name, const char* help, Action action) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.add_option("pid", process_, "The process; by default the only one that uses DPDK");
    return *command.callback([this, action] { action_ = action; });
  }

  /// Returns how many commands of a script failed.
  std::size_t take_commands(Process& process, std::vector<Command> commands) const {
    Baseline cleared;
    std::ranges::move(looking_commands(process, cleared), std::back_inserter(commands));
    Shell shell(commands);
    const std::size_t failures = script_.empty() ? 0 : shell.run_script(script_);
    if (!script_.empty() && !interactive_) {
      return failures;
    }
    if (isatty(STDIN_FILENO) == 0) {
      return failures + shell.run_script("");
    }
    shell.run_prompt();
    return failures;
  }

  static void require_none(std::size_t failures) {
    if (failures != 0) {
      throw std::runtime_error(fmt::format("{} of the commands failed", failures));
    }
  }

  // Traffic to a dead peer ends only with peer_timeout.
  static void finish(Node& node) {
    try {
      node.finish();
    } catch (const Interrupted&) {
      apps::tell("tern-diag: interrupted, with traffic still unconfirmed\n");
      std::_Exit(1);
    }
  }

  void open() {
    tool_.start_eal();
    Node node(tool_);
    Process self;
    std::size_t failures = 0;
    try {
      failures = take_commands(self, node.commands());
    } catch (const Interrupted&) {
      finish(node);
      throw;
    }
    finish(node);
    require_none(failures);
  }

  void attach() {
    Attached process(find_telemetry(process_));
    const auto set = [&](const Words& words) {
      if (words[0] != "log_level") {
        throw std::runtime_error("of another process, only log_level can be set");
      }
      process.set_log_level(words[1]);
    };
    require_none(take_commands(
        process, {{"set", "log_level LEVEL", "Change what the process logs", set, {"log_level"}}}));
  }

  void top() {
    Attached process(find_telemetry(process_));
    try {
      run_top(process, Seconds(interval_), count_);
    } catch (const Interrupted&) {
      if (count_ != 0) {
        throw;
      }
    }
  }

  void metrics() {
    Attached process(find_telemetry(process_));
    print_metrics(process);
    apps::flush_output();
  }

  void doctor() { run_doctor(root_); }

  apps::Tool tool_;
  Action action_ = &DiagTool::open;
  std::optional<pid_t> process_;
  std::string script_;
  std::string root_ = "/";
  double interval_ = 1;
  std::size_t count_ = 0;
  bool interactive_ = false;
};

}  // namespace
}  // namespace tern::diag

int main(int argc, char** argv) try {
  return tern::diag::DiagTool().run(argc, argv);
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
