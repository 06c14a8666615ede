#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include <tern/worker.hpp>

#include "soak/ledger.hpp"

namespace tern::soak {

/// One process's connection to another: renews it, and judges its events and errors.
///
/// A connection may end only if one of the two has been absent since their last round trip. So a
/// kill or a long stop excuses nothing once they talk again, and a short stop excuses nothing.
class Contact {
 public:
  enum class Role : std::uint8_t {
    /// Our own initiative.
    outbound,
    /// For something that the peer sent, perhaps on a connection that has long ended.
    inbound,
    /// The same, before it has been sent.
    standing,
  };
  /// Gets nothing if the operation failed with good cause.
  using Done = std::function<void(const std::optional<Completion>&)>;

  Contact(Self& of_self, Worker& of_worker, Ledger& ledger, unsigned of_index);

  void start(std::string_view what, Role role, const Ledger::Post& post, Done done);
  void handle(const PeerEvent& event);
  /// A handler has had a message from this life of the peer.
  void note_life(std::uint16_t life);

  /// Counts a message whose bytes were right, or fails.
  void count_verified(std::string_view what, bool intact, std::uint64_t bytes) const;
  [[noreturn]] void fail(std::string_view cause) const;

  [[nodiscard]] bool has_been_down() const { return has_been_down_; }

  Self& self;
  Worker& worker;
  const unsigned index;
  const Seat& seat;
  const Peer peer;

 private:
  /// How things stood when an operation started.
  struct Before {
    std::uint64_t absences;
    std::uint64_t settled;
    Key key;
  };

  [[nodiscard]] Peer connect() const;
  [[nodiscard]] std::uint64_t absences() const { return self.seat.absences + seat.absences; }
  [[nodiscard]] bool may_have_ended(Status cause, std::uint64_t settled) const;
  [[nodiscard]] bool may_fail(const Completion& completion, Role role, const Before& before) const;
  void handle_down(Status cause);

  Ledger& ledger_;
  /// The absences that a round trip has been made since.
  std::uint64_t settled_ = 0;
  bool connected_ = false;
  bool has_been_down_ = false;
  std::uint32_t restart_events_ = 0;
  std::uint32_t restarts_seen_ = 0;
  std::optional<std::uint16_t> life_;
};

}  // namespace tern::soak
