#include "fabric/poll_set.hpp"

#include <utility>

namespace tern::fabric {

PollSet::PollSet(Domain& domain, const fi_poll_attr& attributes)
    : Object(FI_CLASS_POLL, nullptr, domain.lock()), domain_(domain) {
  static fi_ops_poll table{sizeof table, kCall<&PollSet::poll>, kCall<&PollSet::add>,
                           kCall<&PollSet::remove>};
  ops = &table;
  require(attributes.flags == 0, FI_EBADFLAGS);
}

bool PollSet::Member::has_news() {
  if (queue) {
    (*queue)->feeders.progress();
    return !(*queue)->empty();
  }
  if (!counter) {
    return false;
  }
  (*counter)->feeders.progress();
  const std::uint64_t count = (*counter)->successes + (*counter)->failures;
  return std::exchange(count_seen, count) != count;
}

int PollSet::poll(void** contexts, int room) {
  int found = 0;
  for (Member& member : members_) {
    if (found < room && member.has_news()) {
      contexts[found++] = member.handle->context;
    }
  }
  return found;
}

void PollSet::add(::fid* handle, std::uint64_t /*flags*/) {
  require(handle->fclass == FI_CLASS_CQ || handle->fclass == FI_CLASS_CNTR);
  Member& member = members_.emplace_back();
  member.handle = handle;
  if (handle->fclass == FI_CLASS_CQ) {
    member.queue.emplace(CompletionQueue::of(handle));
  } else {
    member.counter.emplace(Counter::of(handle));
  }
}

void PollSet::remove(::fid* handle, std::uint64_t /*flags*/) {
  members_.remove_if([&](const Member& member) { return member.handle == handle; });
}

}  // namespace tern::fabric
