#include "proto/messaging/credit_ledger.hpp"

#include <algorithm>

#include "proto/wire/frame.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {
namespace {

// Any record can be sent with this much.
constexpr std::uint32_t kLeastGrant = wire::credit_cost(wire::kLargestFrame);
constexpr std::uint32_t kFirstTarget = 512;
// When idle peers hold what a busy one needs.
constexpr std::size_t kRecallsPerRequest = 16;

}  // namespace

CreditLedger::CreditLedger(std::uint32_t budget)
    : budget_(budget),
      first_target_(std::clamp(budget / 8, kLeastGrant, kFirstTarget)),
      reserve_(std::max(budget / 32, first_target_)) {}

void CreditLedger::open(CreditAccount& account) {
  // Most of a crowd will stay idle. The rest can ask.
  account.target = outstanding_ < budget_ / 4 ? first_target_ : 0;
  grant(account, 0);
  top_up(account);
}

void CreditLedger::close(CreditAccount& account) {
  outstanding_ -= account.outstanding;
  account.outstanding = account.target = account.granted = 0;
  account.grant_due = account.recall_due = false;
  Waiting::remove_if_linked(account);
  decltype(holders_)::remove_if_linked(account);
  decltype(changed_)::remove_if_linked(account);
}

void CreditLedger::note_freed(CreditAccount& account, std::uint32_t amount) {
  const bool was_heavy = account.stored >= first_target_;
  account.stored -= amount;
  stored_ -= amount;
  if (was_heavy && account.stored < first_target_ && Waiting::is_linked(account)) {
    Waiting::remove(account);
    waiting_light_.push_back(account);
  }
}

bool CreditLedger::take_back(CreditAccount& account, std::uint32_t amount) {
  account.target = 0;
  // The recall may have overtaken a grant, which must not then be forgotten.
  if (amount < account.outstanding && !decltype(holders_)::is_linked(account)) {
    holders_.push_back(account);
  }
  return spend(account, amount);
}

void CreditLedger::request(CreditAccount& account) {
  if (!Waiting::is_linked(account)) {
    account.target = std::clamp(4 * account.target, first_target_, reserve_);
    (account.stored < first_target_ ? waiting_light_ : waiting_heavy_).push_back(account);
  }
}

[[gnu::noinline]] void CreditLedger::grant_from_plenty(CreditAccount& account) {
  const std::uint32_t amount = account.target - account.outstanding;
  if (available() >= reserve_ + amount && waiting_light_.empty() && waiting_heavy_.empty()) {
    grant(account, amount);
  }
}

void CreditLedger::grant(CreditAccount& account, std::uint32_t amount) {
  account.outstanding += amount;
  account.granted += amount;
  account.grant_due = true;
  outstanding_ += amount;
  decltype(holders_)::remove_if_linked(account);
  holders_.push_back(account);
  note_changed(account);
}

// A request is always answered, however much seems outstanding: it may have overtaken the records
// that spent it.
void CreditLedger::serve(Waiting& waiting, std::uint32_t keep) {
  while (!waiting.empty() && available() >= keep + kLeastGrant) {
    CreditAccount& account = *waiting.pop_front();
    const std::uint32_t wanted = account.target - std::min(account.target, account.outstanding);
    const std::uint32_t spare = available() - std::min(available(), reserve_);
    if (wanted > spare && outstanding_ - account.outstanding > budget_ / 2) {
      recall_oldest(kRecallsPerRequest);
    }
    grant(account, std::max(kLeastGrant, std::min(wanted, spare)));
  }
}

[[gnu::noinline]] void CreditLedger::serve_or_recall() {
  serve(waiting_light_, 0);
  serve(waiting_heavy_, reserve_);
  if (waiting_light_.empty() && waiting_heavy_.empty()) {
    return;
  }
  const std::uint32_t needed = kLeastGrant + (waiting_light_.empty() ? reserve_ : 0);
  if (budget_ >= stored_ + needed) {
    recall_oldest(SIZE_MAX);
  }
}

void CreditLedger::recall_oldest(std::size_t count) {
  for (; count != 0 && !holders_.empty(); --count) {
    CreditAccount& holder = *holders_.pop_front();
    holder.recall_due = true;
    note_changed(holder);
  }
}

void CreditLedger::note_changed(CreditAccount& account) {
  if (!decltype(changed_)::is_linked(account)) {
    changed_.push_back(account);
  }
}

}  // namespace tern::messaging
