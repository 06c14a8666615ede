#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "mempool/intrusive_list.hpp"

namespace tern::messaging {

struct Holding {};
struct Unsent {};

/// One peer's share of the receiving worker's eager budget.
struct CreditAccount : mem::Hook<>, mem::Hook<Holding>, mem::Hook<Unsent> {
  /// Granted, and not yet seen spent.
  std::uint32_t outstanding = 0;
  /// What `outstanding` is topped up to. It grows each time that the peer runs out.
  std::uint32_t target = 0;
  /// Taken by the peer's stored records.
  std::uint32_t stored = 0;
  /// To be sent to the peer. A connection's first grant is sent even if it is empty.
  std::uint32_t granted = 0;
  bool grant_due = false;
  bool recall_due = false;
};

/// Divides a worker's eager budget among its peers. Stored records and outstanding credit never
/// exceed it together, so an ordered record that was paid for can always be stored.
///
/// The last part of the budget goes only to peers with little stored, so that one flood cannot
/// starve the peer whose message the application is waiting for.
class CreditLedger {
 public:
  explicit CreditLedger(std::uint32_t budget);

  void open(CreditAccount& account);
  void close(CreditAccount& account);

  /// A record arrived. False if the peer did not have that much.
  [[nodiscard]] bool spend(CreditAccount& account, std::uint32_t amount) {
    if (amount > account.outstanding) [[unlikely]] {
      return false;
    }
    account.outstanding -= amount;
    outstanding_ -= amount;
    return true;
  }

  /// The peer answered a recall. It gets no more until it asks.
  [[nodiscard]] bool take_back(CreditAccount& account, std::uint32_t amount);

  void note_stored(CreditAccount& account, std::uint32_t amount) {
    account.stored += amount;
    stored_ += amount;
  }
  void note_freed(CreditAccount& account, std::uint32_t amount);

  /// The peer has run out.
  void request(CreditAccount& account);

  /// After a frame's records: renews the peer's credit before it runs out, if there is plenty.
  void top_up(CreditAccount& account) {
    if (account.outstanding < account.target / 2) {
      grant_from_plenty(account);
    }
  }

  /// After anything that frees credit: serves the peers that have run out, or recalls for them.
  void serve_waiting() {
    if (!waiting_light_.empty() || !waiting_heavy_.empty()) [[unlikely]] {
      serve_or_recall();
    }
  }

  /// An account that has gained a grant or a recall to send, or null.
  CreditAccount* take_changed() { return changed_.pop_front(); }

 private:
  using Waiting = mem::List<CreditAccount>;

  [[nodiscard]] std::uint32_t available() const {
    return budget_ - std::min(budget_, stored_ + outstanding_);
  }
  void grant(CreditAccount& account, std::uint32_t amount);
  void grant_from_plenty(CreditAccount& account);
  void serve_or_recall();
  void serve(Waiting& waiting, std::uint32_t keep);
  void recall_oldest(std::size_t count);
  void note_changed(CreditAccount& account);

  std::uint32_t outstanding_ = 0;
  std::uint32_t stored_ = 0;
  std::uint32_t budget_;
  std::uint32_t first_target_;
  /// The part kept for light peers, and also the largest target.
  std::uint32_t reserve_;
  Waiting waiting_light_;
  Waiting waiting_heavy_;
  /// By the time of their latest grant.
  mem::List<CreditAccount, Holding> holders_;
  mem::List<CreditAccount, Unsent> changed_;
};

}  // namespace tern::messaging
