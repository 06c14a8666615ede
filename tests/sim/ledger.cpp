#include "sim/ledger.hpp"

#include <algorithm>
#include <utility>

#include "sim/run.hpp"

namespace tern::sim {
namespace {

constexpr std::byte kUntouched{0x5a};

}  // namespace

std::uint64_t Ledger::add(Entry entry) {
  const std::uint64_t user = entries_.size();
  entry.buffer = entry.kind == OperationKind::send ? test::pattern(entry.size, user)
                                                   : test::Buffer(entry.size, kUntouched);
  pending_.at(static_cast<std::size_t>(entry.kind)) += entry.injected ? 0 : 1;
  entries_.push_back(std::move(entry));
  return user;
}

void Ledger::complete(const Completion& completion, std::size_t source) {
  check(completion.user < entries_.size(), "a completion for nothing that was posted");
  Entry& entry = entries_[completion.user];
  check(!entry.completion && !entry.injected, "an operation completed twice");
  check(entry.kind == completion.kind, "a completion of the wrong kind");
  check(completion.status != Status::protocol_error, "a protocol error between honest peers");
  entry.completion = completion;
  entry.source = source;
  --pending_.at(static_cast<std::size_t>(entry.kind));
  if (entry.kind == OperationKind::send) {
    // Any later read of it then shows, as wrong content or under ASan.
    std::ranges::fill(entry.buffer, kUntouched);
    entry.buffer = test::Buffer();
  }
}

std::size_t Ledger::pending(OperationKind kind) const {
  return pending_.at(static_cast<std::size_t>(kind));
}

// In the order of posting, each receive must have taken its source's first message that fits.
void Ledger::audit_receive(const Entry& receive, bool failures_allowed) {
  const Completion got = receive.completion.value_or(Completion{});
  if (got.status != Status::ok && got.status != Status::truncated) {
    check(failures_allowed, "a receive failed");
    return;
  }
  check(receive.other.value_or(receive.source) == receive.source, "a message from the wrong peer");
  for (std::uint64_t user = 0; user < entries_.size(); ++user) {
    Entry& sent = entries_[user];
    if (sent.kind != OperationKind::send || sent.claimed || sent.node != receive.source ||
        sent.other != receive.node || ((sent.tag ^ receive.tag) & receive.mask) != 0) {
      continue;
    }
    sent.claimed = true;
    if (failures_allowed && sent.tag != got.tag) {
      check(!sent.completion || sent.completion->status != Status::ok,
            "a confirmed message was skipped");
      continue;
    }
    check(got.tag == sent.tag && got.length == sent.size, "a message out of order");
    check((got.status == Status::truncated) == (sent.size > receive.size), "a wrong status");
    test::Buffer expected = test::pattern(std::min(sent.size, receive.size), user);
    expected.resize(receive.size, kUntouched);
    check(receive.buffer == expected, "a message with wrong content");
    return;
  }
  check(false, "a message was delivered twice, out of order, or without being sent");
}

void Ledger::audit(bool failures_allowed) {
  for (const Entry& entry : entries_) {
    check(entry.injected || entry.completion, "an operation never completed");
    if (entry.kind == OperationKind::receive) {
      audit_receive(entry, failures_allowed);
    }
  }
  for (const Entry& entry : entries_) {
    const bool succeeded = entry.completion && entry.completion->status == Status::ok;
    if (entry.kind == OperationKind::send) {
      check(entry.claimed || (failures_allowed && !succeeded), "a message was never delivered");
    }
    if (entry.kind != OperationKind::receive) {
      check(succeeded || entry.injected || failures_allowed, "a send, flush or close failed");
    }
  }
}

}  // namespace tern::sim
