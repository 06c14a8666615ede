#include "soak/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tern::soak {

void Ledger::start(Entry entry, const Post& post) {
  const std::uint64_t user = ++started_;
  pending_.emplace(user, Pending{std::move(entry), self_.age()});
  const Callback callback(
      [](void* ledger, const Completion& done) { static_cast<Ledger*>(ledger)->complete(done); },
      this);
  const Started started = post({.user = user, .callback = callback});
  if (started.status != Status::ok) {
    complete({.user = user, .status = started.status});
  } else if (started.immediate) {
    complete(*started.immediate);
  }
}

void Ledger::complete(const Completion& completion) {
  const auto node = pending_.extract(completion.user);
  if (node.empty()) {
    fail(self_.seat, fmt::format("operation {} completed twice, or was never accepted: {}",
                                 completion.user, to_string(completion.status)));
  }
  node.mapped().done(completion);
}

bool Ledger::has_only_standing() const {
  return std::ranges::all_of(pending_, [](const auto& item) { return item.second.standing; });
}

void Ledger::require_none_overdue() const {
  for (const auto& [user, entry] : pending_) {
    if (const Seconds waited = self_.age() - entry.started_at;
        !entry.standing && waited > self_.plan.patience()) {
      fail(self_.seat, fmt::format("with process {}: {} has not completed in {:.0f} s", entry.peer,
                                   entry.what, waited.count()));
    }
  }
}

void Ledger::require_empty() const {
  if (!pending_.empty()) {
    const Entry& entry = pending_.begin()->second;
    fail(self_.seat, fmt::format("with process {}: {} was still pending after the close",
                                 entry.peer, entry.what));
  }
}

}  // namespace tern::soak
