#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "perf/buffers.hpp"
#include "perf/histogram.hpp"
#include "perf/plan.hpp"

namespace tern::perf {

/// One client worker's side of a test. Each order below is carried out by calling step() until
/// is_waiting() turns false. Every failure throws.
class Flow {
 public:
  /// Also orders the server to start.
  Flow(Context& context, std::uint16_t port, const Address& server, const Plan& plan);
  ~Flow() { worker_.close(CloseMode::force); }
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  /// Sends at least one message, and more until `end`; then has the server confirm them all.
  void run_until(Clock::time_point end, Histogram& round_trips);
  void switch_server_to_bare_link() { request(Request::Kind::bare); }

  /// Handles one burst of completions, if need be after waiting for it. Returns whether there was
  /// one.
  bool step(bool wait);
  [[nodiscard]] bool is_waiting() const { return waiting_; }

  void close();

  [[nodiscard]] std::uint64_t sent() const { return sent_; }
  /// The server's latest.
  [[nodiscard]] const Report& report() const { return report_; }
  [[nodiscard]] std::uint64_t corrupt_echoes() const { return corrupt_echoes_; }
  [[nodiscard]] Counters counters() const { return worker_.counters(); }

 private:
  static constexpr std::size_t kBurst = 256;

  void request(Request::Kind kind);
  void handle_report();
  void handle_echo(const Completion& completion);
  void advance();
  void ping();
  void fill_window();
  Send next_message(std::uint64_t place);

  Plan plan_;
  Buffers outgoing_;
  Buffers echo_;
  Report report_;
  Worker worker_;
  Peer server_;

  std::vector<std::uint32_t> free_places_;
  bool running_ = false;
  bool waiting_ = false;
  bool echo_due_ = false;
  Clock::time_point end_;
  Clock::time_point ping_sent_;
  Histogram* round_trips_ = nullptr;
  std::uint64_t sent_ = 0;
  std::uint64_t corrupt_echoes_ = 0;
  std::array<Completion, kBurst> completions_;
  std::array<Send, kBurst> sends_;
};

}  // namespace tern::perf
