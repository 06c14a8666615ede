#include "common/tool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>

namespace tern::apps {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

bool looks_like_eal_arg(std::string_view arg) {
  constexpr std::array kStarts{"-l",        "-c",      "-a",      "-b",           "-d",
                               "-m",        "-n",      "--vdev",  "--no-",        "--lcores",
                               "--in-mem",  "--huge",  "--iova",  "--file-pre",   "--socket-",
                               "--log-lev", "--trace", "--allow", "--main-lcore", "--proc-type"};
  return std::ranges::any_of(kStarts, [&](const char* start) { return arg.starts_with(start); });
}

}  // namespace

CLI::Option* Tool::add_key_option(CLI::App& command, const std::string& flag, const char* key,
                                  const std::string& help) {
  return command.add_option_function<std::string>(
      flag,
      [this, key](const std::string& value) {
        assignments_.push_back(fmt::format("{}={}", key, value));
      },
      help);
}

void Tool::add_link_options(CLI::App& command) {
  add_key_option(command, "--link", "link",
                 "udp:IP, verbs:IP or ethdev:PORT,ip=IP/N[,gw=IP][,mtu=N][,vlan=N]; repeat it for "
                 "more rails")
      ->join(';')
      ->default_str(config_.link);
  command.add_option_function<std::uint16_t>(
      "--port", [this](std::uint16_t port) { port_ = port; },
      "Local port: 8376 for a listener, else any free one, as with 0");
  add_key_option(
      command, "--mode", "mode",
      "Who runs the protocol; by default dedicated if the EAL arguments leave an lcore spare")
      ->check(CLI::IsMember({"automatic", "dedicated", "inline"}));
  add_key_option(command, "--faults", "faults",
                 "Damage frames sent: loss=0.01,dup=0.01,reorder=0.01,corrupt=0.001,seed=1");
  add_key_option(command, "--key-file", "key_file",
                 "Authenticate and encrypt; the file's bytes, 32 or more, are the secret")
      ->type_name("FILE")
      ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; });
  command
      .add_option("--conf", conf_, "Settings in TOML; TERN_KEY variables beat it, and flags those")
      ->type_name("FILE");
  command
      .add_option_function<std::vector<std::string>>(
          "--set",
          [this](const std::vector<std::string>& given) {
            assignments_.insert(assignments_.begin(), given.begin(), given.end());
          },
          "A setting, such as peer_timeout=2s; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void Tool::add_peer_option(CLI::App& command) {
  command
      .add_option_function<std::string>(
          "--peer", [this](const std::string& text) { peer_ = Address::parse(text); },
          "Whom to talk to")
      ->type_name("IP[:PORT]");
}

int Tool::run(CLI::App& app, int argc, char** argv, const std::function<void()>& body) {
  std::vector<std::string> args(argv + std::min(argc, 1), argv + argc);
  if (const auto separator = std::ranges::find(args, "--"); separator != args.end()) {
    eal_args_.assign(args.begin(), separator);
    args.erase(args.begin(), separator + 1);
  }
  const bool misplaced_eal_args =
      std::ranges::any_of(args, looks_like_eal_arg) || (args.empty() && !eal_args_.empty());
  const auto fail = [&](int status, std::string_view message) {
    tell(fmt::format("{}: {}\n", app.get_name(), message));
    return status;
  };
  app.footer("EAL arguments go first, and end with `--`. With none, DPDK starts with no set-up.");
  app.set_help_all_flag("--help-all", "Print the help of every subcommand too");
  app.set_version_flag("--version", app.get_name() + " " TERN_VERSION);
  try {
    // CLI11 reads a vector from its end.
    std::ranges::reverse(args);
    app.parse(args);
    config_.load(conf_);
    for (const std::string& assignment : assignments_) {
      config_.set(assignment);
    }
    body();
    return 0;
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    return fail(kUsageError,
                misplaced_eal_args
                    ? fmt::format("EAL arguments go first, and end with `--`, as in: {} --no-huge "
                                  "--no-pci -m 256 -- ARGS",
                                  app.get_name())
                    : fmt::format("{}; see --help", error.what()));
  } catch (const Error& error) {
    return fail(error.status() == Status::invalid_argument ? kUsageError : kFailure, error.what());
  } catch (const std::exception& error) {
    return fail(kFailure, error.what());
  }
}

void Tool::start_eal(bool for_engine) {
  // DPDK's own files must not take the place of a standard stream that is closed.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) {
      open("/dev/null", O_RDWR);
    }
  }
  // A closed pipe is an error to report, and virtio-user writes to a vhost end that may have gone.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  if (eal_args_.empty()) {
    eal_.emplace(
        Eal::default_args(for_engine ? 1 + static_cast<unsigned>(config_.settings.engines) : 1));
  } else {
    eal_.emplace(eal_args_);
    Eal::pin_thread();
  }
}

void tell(const std::string& text) {
  std::ignore = std::fputs(text.c_str(), stderr);
}

void usage_error(const std::string& message) {
  throw Error(Status::invalid_argument, message);
}

void announce_listening(const Address& address) {
  tell(fmt::format("listening on {}\n", to_string(address)));
}

void flush_output() {
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
  }
}

}  // namespace tern::apps
