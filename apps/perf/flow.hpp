#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "perf/arrivals.hpp"
#include "perf/buffers.hpp"
#include "perf/client.hpp"
#include "perf/histogram.hpp"
#include "perf/nat.hpp"
#include "perf/plan.hpp"
#include "perf/side_stream.hpp"

namespace tern::perf {

/// One client worker's side of a test. Each order below is carried out by calling step() until
/// is_waiting() turns false. Every failure throws.
class Flow {
 public:
  /// Also orders the server to start.
  Flow(Context& context, std::uint16_t port, const Address& server, const Trial& trial);
  ~Flow();
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  /// From now on messages start at their own times, and are timed from then, whatever holds them
  /// up.
  void offer(const Arrivals& arrivals);

  /// Sends until `end`, in a closed loop at least once; then has the server confirm every message.
  void run_until(Clock::time_point end, Histogram& round_trips);
  void stop_early() { end_ = {}; }
  void promise_more();
  void switch_server_to_bare_link() { request(Request::Kind::bare); }

  /// Handles one burst of completions, if need be after waiting for it. Returns whether there was
  /// one.
  bool step(bool wait);
  [[nodiscard]] bool is_waiting() const { return waiting_ || side_.in_flight != 0; }

  void close();

  [[nodiscard]] std::uint64_t sent() const { return sent_; }
  [[nodiscard]] std::uint64_t side_stream_bytes() const {
    return side_.delivered * SideStream::kMessageBytes;
  }
  [[nodiscard]] Buffers& outgoing() { return outgoing_; }
  /// The server's latest.
  [[nodiscard]] const Report& report() const { return report_; }
  /// Echoes, replies and reads that failed verification.
  [[nodiscard]] std::uint64_t corrupt_answers() const { return corrupt_answers_; }
  [[nodiscard]] Counters counters() const { return worker_.counters(); }

 private:
  static constexpr std::size_t kBurst = 256;
  /// The `user` of a join, or later of the side stream.
  static constexpr std::uint64_t kNoPlace = UINT64_MAX;

  void join_aliases(const Address& server, const std::string& link);
  void request(Request::Kind kind, std::uint64_t sent = 0);
  void handle_placeless();
  void handle(const Completion& completion);
  std::span<const Completion> free_places_of(std::span<const Completion> completions);
  void handle_report();
  void handle_arrival(const Arrival& arrival);
  void check_answer(std::span<const std::byte> bytes, std::size_t size, std::uint64_t number);
  void advance();
  void ping();
  void fill_window();
  void fill_side_stream();
  void start_due();
  std::uint32_t take_place();
  Started start(std::uint32_t place, const Options& options);
  [[nodiscard]] Remote remote(std::uint64_t place) {
    return {peers_[place], report_.key, answers_.offset_of(place)};
  }
  /// Throws if it was refused, and handles it if it has already completed.
  void follow(const Started& started);

  Plan plan_;
  /// Null unless `outgoing_` is registered with it.
  Context* registry_ = nullptr;
  Buffers outgoing_;
  Buffers answers_;
  SideStream side_;
  Report report_;
  /// The worker's last frames need it.
  std::optional<Nat> nat_;
  Worker worker_;
  Peer server_;
  std::vector<Peer> peers_;
  Request join_{Request::Kind::join};
  std::size_t joining_ = 0;

  std::vector<std::uint32_t> free_places_;
  /// The message in each place.
  std::vector<std::uint64_t> numbers_;
  /// Null unless the load is open-loop. Then `due_` has the time of the message in each place.
  std::unique_ptr<Arrivals> arrivals_;
  std::vector<Clock::time_point> due_;
  bool running_ = false;
  bool waiting_ = false;
  bool echo_due_ = false;
  Clock::time_point end_;
  Clock::time_point ping_sent_;
  Histogram* round_trips_ = nullptr;
  std::uint64_t sent_ = 0;
  std::uint64_t corrupt_answers_ = 0;
  // One thread's flows share these, so that a crowd of them stays in the cache.
  struct Scratch {
    std::array<Completion, kBurst> completions;
    std::array<Send, kBurst> sends;
  };
  static thread_local Scratch shared_scratch;
  Scratch& scratch_ = shared_scratch;
};

}  // namespace tern::perf
