#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/services.hpp>

#include "proto/messaging/claims.hpp"
#include "proto/messaging/intake.hpp"
#include "proto/messaging/lender.hpp"

namespace tern::messaging {

/// Active messages, calls and put notifications: turns them into notices for the worker's handlers.
/// While the application is behind, they wait in the stash, against their senders' credit.
class Handlers {
 public:
  Handlers(Operations& operations, Stash& stash, Sender& sender, Intake& intake, Claims& claims,
           Lender& lender, Counters& counters)
      : operations_(operations),
        stash_(stash),
        sender_(sender),
        intake_(intake),
        claims_(claims),
        lender_(lender),
        counters_(counters) {}

  void set_known(HandlerId id, bool known) { known_[id] = known; }
  [[nodiscard]] bool is_known(std::uint64_t id) const { return id < kMaxHandlers && known_[id]; }

  /// An active message or a call.
  void accept(PeerState& peer, const wire::Message& message);

  /// Gives notice of what waits, as far as there is room.
  void pump() {
    if (!waiting_.empty() || !intake_.notifications().empty()) [[unlikely]] {
      pump_waiting();
    }
  }

  /// The handlers have seen `arrivals` more, and are done with these holds.
  void take_back(std::size_t arrivals, std::span<void* const> holds);

  /// Whether the handlers have seen everything. Its senders were told that it had arrived.
  [[nodiscard]] bool is_idle() const { return unseen_ == 0 && waiting_.empty(); }

 private:
  [[nodiscard]] bool has_room() const { return unseen_ < kMaxArrivals && lender_.has_plenty(); }
  void give_notice(const PeerState& peer, const wire::Message& message, Claim claim);
  void pump_waiting();

  Operations& operations_;
  Stash& stash_;
  Sender& sender_;
  Intake& intake_;
  Claims& claims_;
  Lender& lender_;
  Counters& counters_;
  std::size_t unseen_ = 0;
  mem::List<StoredRecord> waiting_;
  std::bitset<kMaxHandlers> known_;
};

}  // namespace tern::messaging
