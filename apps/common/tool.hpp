// What every tool's command line shares: `[EAL args --] ARGS`, the link options, the exit status.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tern/tern.hpp>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace tern::apps {

class Tool {
 public:
  /// The file, the environment and the flags go on top of `defaults`.
  explicit Tool(Config defaults = {}) : config_(std::move(defaults)) {}

  /// Adds --link, --port, --mode, --faults, --key-file, --conf and --set.
  void add_link_options(CLI::App& command);
  /// Adds --peer.
  void add_peer_option(CLI::App& command);

  /// Parses the command line, runs `body`, and returns the exit status: 0, 2 for a usage error,
  /// or 1 for any other exception, whose text goes to stderr.
  int run(CLI::App& app, int argc, char** argv, const std::function<void()>& body);

  /// Starts the EAL as the user said, and pins this thread as they said; else starts one that
  /// needs no set-up, with an lcore for each engine if `for_engine`.
  void start_eal(bool for_engine);
  void start_eal() { start_eal(config_.mode == Mode::dedicated); }

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const std::optional<Address>& peer() const { return peer_; }
  [[nodiscard]] std::uint16_t port_or(std::uint16_t fallback) const {
    return port_.value_or(fallback);
  }

 private:
  CLI::Option* add_key_option(CLI::App& command, const std::string& flag, const char* key,
                              const std::string& help);

  std::vector<std::string> eal_args_;
  std::string conf_;
  std::vector<std::string> assignments_;
  Config config_;
  std::optional<Address> peer_;
  std::optional<std::uint16_t> port_;
  std::optional<Eal> eal_;
};

/// Writes to stderr, if that can be written.
void tell(const std::string& text);

/// Thrown by a tool's body when its options do not fit together.
[[noreturn]] void usage_error(const std::string& message);

/// Tells scripts that the worker is ready.
void announce_listening(const Address& address);

/// Throws if stdout cannot be written.
void flush_output();

/// These throw, naming the peer and the cause, unless the status is `ok`.
void require(const auto& worker, Status status, Peer peer) {
  if (status != Status::ok) [[unlikely]] {
    throw Error(status, worker.explain(status, peer));
  }
}
void require(const auto& worker, const Completion& completion) {
  require(worker, completion.status, completion.peer);
}

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <class T>
std::span<std::byte> writable_bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace tern::apps
