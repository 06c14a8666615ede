#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/services.hpp>

#include "lcore/access.hpp"
#include "lcore/requests.hpp"
#include "mempool/handle_table.hpp"

namespace tern::lcore {

/// Runs the application's callbacks and handlers, one after another and never nested, and keeps
/// track of the bytes that it has on loan.
class Dispatcher {
 public:
  /// `room` counts the operations that the worker may still start.
  Dispatcher(Access& access, Requests& requests, std::size_t& room, std::size_t max_peers,
             std::uint32_t seed);

  [[nodiscard]] bool is_dispatching() const { return dispatching_; }
  /// Where a poll is to put notices: nowhere, during a dispatch.
  [[nodiscard]] std::span<messaging::Notice> space() {
    return std::span(notices_).first(dispatching_ ? 0 : kBurst);
  }
  void dispatch(std::size_t count);

  void set_handler(HandlerId id, Handler handler) { handlers_[id] = handler; }
  void set_peer_handler(PeerHandler handler) { peer_handler_ = handler; }
  void set_peer_context(Peer peer, void* context) {
    contexts_[transport::slot_of(peer)] = {peer, context};
  }

  /// The application has used a claim, which may be the running handler's.
  void note_claim_used(Claim claim) { open_claim_ = claim == open_claim_ ? kNoClaim : open_claim_; }

  Loan keep(const Arrival& arrival);
  Status release(Loan loan);

  [[nodiscard]] bool can_lend() const { return loans_.size() + borrows_ < kMaxLoans; }
  void note_borrow_started() { ++borrows_; }
  /// Gives completed stream borrows their loans, in place of the endpoint's holds.
  void issue_loans(std::span<Completion> completions) {
    if (borrows_ != 0) [[unlikely]] {
      issue_stream_loans(completions);
    }
  }

 private:
  static constexpr std::size_t kBurst = 128;

  struct PeerContext {
    Peer peer;
    void* context;
  };

  void dispatch_completion(messaging::Notice& notice);
  void dispatch_arrival(const messaging::Notice& notice);
  void dispatch_peer_event(const Completion& about);
  [[nodiscard]] void* context_of(Peer peer) const {
    const PeerContext& known = contexts_[transport::slot_of(peer)];
    return known.peer == peer ? known.context : nullptr;
  }
  void issue_stream_loans(std::span<Completion> completions);
  Loan lend(void* hold);

  Access& access_;
  Requests& requests_;
  std::size_t& room_;
  bool dispatching_ = false;
  std::size_t borrows_ = 0;
  /// Of the running handler's arrival, until it is kept or used.
  const Arrival* arrival_ = nullptr;
  void* open_hold_ = nullptr;
  Claim open_claim_ = kNoClaim;
  mem::HandleTable<void*> loans_;
  mem::ZeroedArray<Handler> handlers_;
  PeerHandler peer_handler_;
  mem::ZeroedArray<PeerContext> contexts_;
  std::array<messaging::Notice, kBurst> notices_{};
};

}  // namespace tern::lcore
