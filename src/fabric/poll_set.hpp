#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include "fabric/completion_queue.hpp"
#include "fabric/counter.hpp"

namespace tern::fabric {

/// Drives several queues and counters, and says which have news.
class PollSet final : public Object<PollSet, fid_poll> {
 public:
  PollSet(Domain& domain, const fi_poll_attr& attributes);

 private:
  struct Member {
    [[nodiscard]] bool has_news();

    ::fid* handle = nullptr;
    /// One of these two.
    std::optional<Use<CompletionQueue>> queue;
    std::optional<Use<Counter>> counter;
    std::uint64_t count_seen = 0;
  };

  int poll(void** contexts, int room);
  void add(::fid* handle, std::uint64_t flags);
  void remove(::fid* handle, std::uint64_t flags);

  Use<Domain> domain_;
  std::list<Member> members_;
};

}  // namespace tern::fabric
