#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "perf/bare_link.hpp"
#include "perf/buffers.hpp"
#include "perf/plan.hpp"
#include "perf/side_stream.hpp"

namespace tern::perf {

/// The server's side of one client's test, for any service.
class Session {
 public:
  /// An operation's `user` is `id` and a place in the window.
  static constexpr unsigned kPlaceBits = 32;

  /// Collects plain receives, to be posted in bursts.
  class Reposts {
   public:
    /// The caller fills in all but the tag.
    [[nodiscard]] Receive* add(std::size_t count) {
      return &receives_[std::exchange(count_, count_ + count)];
    }
    [[nodiscard]] std::span<const Receive> take() {
      return std::span(receives_).first(std::exchange(count_, 0));
    }

   private:
    std::vector<Receive> receives_{kLargestWindow, Receive{.tag = kDataTag}};
    std::size_t count_ = 0;
  };

  /// How many operations a session may have outstanding.
  static std::size_t operations_for(const Plan& plan) {
    return places_for(plan) + plan.connections() +
           (plan.beside_stream != 0 ? SideStream::kWindow : 0);
  }

  Session(Worker& worker, Reposts& reposts, std::uint64_t id, const std::vector<Peer>& connections,
          const Plan& plan);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Handles the first, which is this session's, and may go on with others. Returns how many.
  std::size_t handle(std::span<const Completion> completions);
  void handle(Arrival& arrival);
  /// One of its operations has failed, or was refused.
  void note_end(Status status);

  /// Reports once `sent` messages have been delivered.
  void settle(std::uint64_t sent);
  void send_report();
  /// Serves one timing of the bare link. Throws.
  void lend_buffers(BareLink& bare);

  [[nodiscard]] Peer peer() const { return peer_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// What ended the connection, once something has.
  [[nodiscard]] Status ended_by() const { return ended_by_; }
  [[nodiscard]] bool is_over() const { return outstanding_ == 0; }
  [[nodiscard]] bool saw_corruption() const { return report_.corrupt != 0; }

 private:
  static std::size_t places_for(const Plan& plan);

  [[nodiscard]] std::span<const Peer> connections() const {
    return std::span(peers_).first(plan_.connections());
  }
  void place_arrival(Arrival& arrival);
  void keep(const Arrival& arrival);
  void place_kept();
  void handle_one(const Completion& completion, std::size_t place);
  void count_delivery(std::span<const std::byte> bytes, std::size_t place) {
    if (plan_.verify != 0) [[unlikely]] {
      report_.corrupt += bytes.size() == plan_.size && has_pattern(bytes, numbers_[place]) ? 0 : 1;
    }
    count_deliveries(1);
  }
  void count_deliveries(std::uint64_t count) {
    report_.delivered += count;
    if (report_.delivered == report_at_) [[unlikely]] {
      send_report();
    }
  }
  void post_tagged(Receive& receive, std::size_t place) {
    receive.from = peers_[place];
    receive.buffer = buffers_[place];
    receive.user = id_ | place;
  }
  std::size_t count_and_repost(std::span<const Completion> completions);
  /// Echoes or replies, if the test does. Returns whether the place stays in use for that.
  bool answer(std::span<const std::byte> bytes, Caller& caller, std::size_t place);
  void reuse(std::size_t place);
  void receive_side_stream();
  void write_region();

  Worker& worker_;
  Reposts& reposts_;
  std::uint64_t id_;
  Peer peer_;
  Plan plan_;
  std::vector<Peer> peers_;
  Buffers buffers_;
  SideStream side_;
  /// Which message each place is to get, and who called with it.
  std::vector<std::uint64_t> numbers_;
  std::vector<Caller> callers_;
  /// For data that a handler has to place.
  std::vector<std::size_t> free_places_;
  /// Arrivals that found none. After a loss, answers that have arrived still hold theirs.
  std::deque<std::pair<Arrival, Loan>> kept_;
  std::uint64_t next_number_ = 0;
  std::size_t outstanding_ = 0;
  Report report_;
  Counters at_start_;
  std::uint64_t report_at_ = UINT64_MAX;
  Status ended_by_ = Status::ok;
};

}  // namespace tern::perf
