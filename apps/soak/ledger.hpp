#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>

#include <tern/request.hpp>

#include "soak/self.hpp"

namespace tern::soak {

/// Checks that every accepted operation completes exactly once, and in time.
class Ledger {
 public:
  /// Starts the operation with these options, or with just their `user`.
  using Post = std::function<Started(const Options&)>;
  /// Owns the operation's buffers.
  using Done = std::function<void(const Completion&)>;

  struct Entry {
    std::string_view what;
    unsigned peer = 0;
    /// It waits for whatever the peer may send next, for however long.
    bool standing = false;
    Done done;
  };

  explicit Ledger(Self& self) : self_(self) {}

  /// A refusal is passed to `done` as if it were a completion.
  void start(Entry entry, const Post& post);
  void complete(const Completion& completion);

  /// How many operations have ended so far.
  [[nodiscard]] std::uint64_t ended() const { return started_ - pending_.size(); }
  [[nodiscard]] bool has_only_standing() const;

  void require_none_overdue() const;
  void require_empty() const;

 private:
  struct Pending : Entry {
    Duration started_at;
  };

  Self& self_;
  std::uint64_t started_ = 0;
  std::map<std::uint64_t, Pending> pending_;
};

}  // namespace tern::soak
