#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include <tern/operations.hpp>

#include "support/pattern.hpp"

namespace tern::sim {

/// What a run posted and what came of it, judged by MPI's rules. An operation's `user` is its
/// index.
class Ledger {
 public:
  struct Entry {
    OperationKind kind{};
    /// The node that posted it, and the other node, if it names one.
    std::size_t node = 0;
    std::optional<std::size_t> other{};
    Tag tag = 0;
    Tag mask = kExactTag;
    std::size_t size = 0;
    bool injected = false;

    test::Buffer buffer{};
    std::optional<Completion> completion{};
    /// For a receive, the node that the message came from.
    std::size_t source = 0;
    bool claimed = false;
  };

  /// Fills a send's buffer, and returns the `user`.
  std::uint64_t add(Entry entry);
  Entry& operator[](std::uint64_t user) { return entries_[user]; }

  void complete(const Completion& completion, std::size_t source);

  /// Operations of this kind that have yet to complete.
  [[nodiscard]] std::size_t pending(OperationKind kind) const;

  /// With `failures_allowed`, operations may have failed, and each message has a tag of its own.
  void audit(bool failures_allowed);

 private:
  void audit_receive(const Entry& receive, bool failures_allowed);

  std::deque<Entry> entries_;
  std::array<std::size_t, 4> pending_{};
};

}  // namespace tern::sim
