#pragma once

#include "soak/contact.hpp"

namespace tern::soak {

/// One service's traffic with one peer, in rounds: the next starts when all of the last has ended.
class Lane {
 public:
  Lane(Contact& contact, std::string_view name) : contact_(contact), name_(name) {}
  virtual ~Lane() = default;
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  void send(Phase phase) {
    if (pending_ == 0 && contact_.seat.key != Key{}) {
      started_in_ = phase;
      start_round();
    }
  }
  /// Posts what the peer's traffic needs.
  virtual void listen() {}

  /// The latest phase to start a round that had a success.
  [[nodiscard]] Phase worked_in() const { return worked_in_; }

 protected:
  virtual void start_round() = 0;

  /// Adds an operation to the round.
  void start(const Ledger::Post& post, Contact::Done done) {
    ++pending_;
    contact_.start(name_, Contact::Role::outbound, post,
                   [this, done = std::move(done)](const std::optional<Completion>& completion) {
                     worked_in_ = completion ? started_in_ : worked_in_;
                     done(completion);
                     --pending_;
                   });
  }  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function.

  [[nodiscard]] Contact& contact() const { return contact_; }
  [[nodiscard]] Worker& worker() const { return contact_.worker; }
  [[nodiscard]] std::string_view name() const { return name_; }

 private:
  Contact& contact_;
  std::string_view name_;
  unsigned pending_ = 0;
  Phase started_in_ = Phase::gathering;
  Phase worked_in_ = Phase::gathering;
};

}  // namespace tern::soak
