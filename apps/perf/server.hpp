#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "perf/bare_link.hpp"
#include "perf/plan.hpp"
#include "perf/session.hpp"

namespace tern::perf {

/// Serves any test, to any number of clients at once.
class Server {
 public:
  /// `bare` may be null.
  Server(Context& context, std::uint16_t port, BareLink* bare);
  // The worker uses the sessions' buffers until it is closed.
  ~Server() { worker_.close(); }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Handles one burst of completions and arrivals, waiting up to `timeout` for it. Returns whether
  /// there was one.
  bool step(std::chrono::nanoseconds timeout) {
    return handle(worker_.wait(completions_, timeout));
  }
  bool step() { return handle(worker_.poll(completions_)); }

  [[nodiscard]] Worker& worker() { return worker_; }
  /// Whether a client has come, and all have gone.
  [[nodiscard]] bool is_finished() const { return !sessions_.empty() && active_ == 0; }
  /// Whether a client has said that it will come again, and has not yet.
  [[nodiscard]] bool expects_more() const { return expects_more_; }
  /// Whether something has gone wrong with a client since take_failure().
  [[nodiscard]] bool has_failure() const { return !failure_.empty(); }
  [[nodiscard]] std::string take_failure() { return std::exchange(failure_, {}); }

 private:
  static constexpr std::uint64_t kRequestUser = UINT64_MAX;

  bool handle(std::size_t count);
  void post_request_receive();
  void handle_request(const Completion& completion);
  void start(Peer client, const Plan& plan, std::uint64_t token);
  void refuse(Peer client, Report::Problem problem);
  void flush_reposts();
  void end(std::unique_ptr<Session>& session);

  Request request_;
  Worker worker_;
  Session::Reposts reposts_;
  std::vector<std::unique_ptr<Session>> sessions_;
  /// By token, the aliases of clients that have yet to start.
  std::map<std::uint64_t, std::vector<Peer>> joined_;
  BareLink* bare_;
  std::size_t active_ = 0;
  bool expects_more_ = false;
  bool had_arrival_ = false;
  std::size_t operations_left_;
  std::string failure_;
  std::array<Completion, 256> completions_;
};

}  // namespace tern::perf
