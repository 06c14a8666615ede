#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/counters.hpp>

#include "mempool/flat_queue.hpp"
#include "proto/messaging/operations.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/transport/scheduler.hpp"

namespace tern::messaging {

/// Asks senders for announced data. When several have some, they take turns within one budget of
/// bytes on their way, so that no number of them can fill the port in front of this worker.
///
/// The budget shrinks while turns meet a queue, and grows while they do not or nothing arrives. So
/// peers that are far, slow or stalled do not keep it.
class Puller final : transport::Timer {
 public:
  Puller(const transport::Options& options, transport::Scheduler& scheduler, PeerStates& peers,
         Operations& operations, Counters& counters);
  ~Puller() { scheduler_.timers().cancel(*this); }
  Puller(const Puller&) = delete;
  Puller& operator=(const Puller&) = delete;

  /// Call when `flight_frames` changes.
  void follow(const transport::Options& options);

  /// The receive has an announced message. Its `wanted` counts the bytes pulled so far.
  void start(PeerState& peer, Operation& receive);
  void note_fragment(PeerState& peer, std::size_t bytes) {
    arrived_ = true;
    peer.pulls.outstanding -= bytes;
    peer.pulls.until_look -= static_cast<std::int32_t>(bytes);
    if (peer.pulls.until_look <= 0) [[unlikely]] {
      note_progress(peer);
    }
  }
  /// The receive is ending, whole or not.
  void stop(PeerState& peer, Operation& receive);

  /// The peer's window may have room again. False if a pull still does not fit.
  bool resume(PeerState& peer) { return peer.pulls.due.empty() || offer_turn(peer); }

 private:
  [[nodiscard]] std::uint64_t spare() const { return budget_ - std::min(budget_, charged_); }
  [[nodiscard]] std::uint64_t allowance(const PeerState& peer) const;
  bool offer_turn(PeerState& peer);
  bool take_turn(PeerState& peer);
  bool pull(PeerState& peer, std::uint64_t most);
  void note_progress(PeerState& peer);
  void charge(PeerState& peer);
  void serve_waiting();
  void handle_timer() override;

  std::uint64_t budget_;
  std::uint64_t charged_ = 0;
  /// Peers with a transfer.
  std::uint32_t senders_ = 0;
  bool arrived_ = false;
  std::uint64_t marks_seen_ = 0;
  std::uint64_t first_budget_;
  /// What one peer's window can hold.
  std::uint64_t flight_bytes_ = 0;
  Duration patience_;
  mem::FlatQueue<transport::Slot> waiting_;
  transport::Scheduler& scheduler_;
  PeerStates& peers_;
  Operations& operations_;
  Counters& counters_;
};

}  // namespace tern::messaging
