#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "perf/bare_link.hpp"
#include "perf/buffers.hpp"
#include "perf/plan.hpp"

namespace tern::perf {

/// Serves any test, to any number of clients at once.
class Server {
 public:
  /// `bare` may be null.
  Server(Context& context, std::uint16_t port, BareLink* bare);

  /// Handles one burst of completions, waiting up to `timeout` for it. Returns whether there was
  /// one.
  bool step(std::chrono::nanoseconds timeout);
  bool step() { return handle(worker_.poll(completions_)); }

  [[nodiscard]] const Worker& worker() const { return worker_; }
  /// Whether a client has come, and all have gone.
  [[nodiscard]] bool is_finished() const { return !sessions_.empty() && active_ == 0; }
  /// Whether something has gone wrong with a client since take_failure().
  [[nodiscard]] bool has_failure() const { return !failure_.empty(); }
  [[nodiscard]] std::string take_failure() { return std::exchange(failure_, {}); }

 private:
  struct Session {
    Session(Peer client, const Plan& its_plan);

    Peer peer;
    Plan plan;
    /// Posted receives; a second one for lat lets the echo leave before the repost.
    std::size_t places;
    Buffers buffers;
    /// Which message each place is to get, and how many receives have been posted.
    std::vector<std::uint64_t> numbers;
    std::uint64_t posted = 0;
    Report report;
    std::uint64_t earlier_retransmits = 0;
    std::uint64_t report_at = UINT64_MAX;
    bool ended = false;
  };

  static constexpr std::size_t kBurst = 256;
  static constexpr std::uint64_t kRequestUser = UINT64_MAX;

  bool handle(std::size_t count);
  void post_request_receive();
  void handle_request(const Completion& completion);
  void start(Peer client, const Plan& plan);
  void handle_data(Session& session, const Completion& completion);
  void echo(Session& session, const Completion& completion);
  void repost(Session& session, std::uint64_t user);
  void flush_reposts();
  void end_place(const Completion& completion);
  void report_if_settled(Session& session) {
    if (session.report.delivered >= session.report_at) [[unlikely]] {
      report_settled(session);
    }
  }
  void report_settled(Session& session);
  void send_report(Peer client, Report report);

  // Before the worker, which uses their buffers until it is gone.
  std::vector<std::unique_ptr<Session>> sessions_;
  Request request_;
  Worker worker_;
  BareLink* bare_;
  std::size_t active_ = 0;
  std::size_t operations_left_;
  std::string failure_;
  std::array<Completion, kBurst> completions_;
  std::array<Receive, kBurst> reposts_;
  std::size_t repost_count_ = 0;
};

}  // namespace tern::perf
