#pragma once

#include <future>
#include <list>
#include <optional>
#include <stop_token>
#include <string>

#include "diag/shell.hpp"
#include "perf/client.hpp"
#include "perf/server_thread.hpp"

namespace tern::diag {

/// tern-perf's server and clients, in the background. Every failure throws.
class Traffic {
 public:
  Traffic() = default;
  ~Traffic() { stop_.request_stop(); }
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;

  /// The trial of a mode that sends: any but sink. Nothing after --help.
  static std::optional<perf::Trial> plan(const std::string& mode, const Words& options,
                                         const Settings& settings);

  void serve(Context& context, std::uint16_t port);
  void send(Context& context, const std::string& link, const Address& to, perf::Trial trial);

  /// Until the clients end by themselves. Prints their results.
  void wait();
  /// Ends the clients and then the server, and prints the results.
  void stop();

  [[nodiscard]] bool is_running() const { return server_ || !clients_.empty(); }

 private:
  struct Client {
    Mode mode;
    std::string link;
    perf::Trial trial;
    std::future<perf::Result> result;
  };

  /// Waits for the clients. Returns what went wrong, if anything did. Throws Interrupted.
  std::string collect();

  std::stop_source stop_;
  std::optional<perf::ServerThread> server_;
  std::list<Client> clients_;
};

}  // namespace tern::diag
