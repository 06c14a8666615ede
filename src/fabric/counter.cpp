#include "fabric/counter.hpp"

#include "fabric/waiting.hpp"

namespace tern::fabric {

Counter::Counter(Domain& domain, const fi_cntr_attr& attributes, void* context)
    : Object(FI_CLASS_CNTR, context, domain.lock()), domain_(domain) {
  static fi_ops_cntr table{
      sizeof table,
      entry<Counter>([](Counter& self) { return self.feeders.progress(), self.successes; }),
      entry<Counter>([](Counter& self) {
        self.feeders.progress();
        return self.failures_seen_ = self.failures;
      }),
      entry<Counter>([](Counter& self, std::uint64_t more) { self.successes += more; }),
      entry<Counter>([](Counter& self, std::uint64_t value) { self.successes = value; }),
      kCall<&Counter::wait>,
      entry<Counter>([](Counter& self, std::uint64_t more) { self.failures += more; }),
      entry<Counter>(
          [](Counter& self, std::uint64_t value) { self.failures_seen_ = self.failures = value; })};
  ops = &table;
  require(attributes.events == FI_CNTR_EVENTS_COMP && attributes.flags == 0, FI_ENOSYS);
  require_no_wait_object(attributes.wait_obj);
}

// A failure from just before the wait ends it too, or it might never end.
int Counter::wait(std::uint64_t threshold, int timeout) {
  const bool ended = wait_until(lock(), timeout, [&] {
    if (successes < threshold) {
      feeders.progress();
    }
    return successes >= threshold || failures != failures_seen_;
  });
  if (successes >= threshold) {
    return 0;
  }
  failures_seen_ = failures;
  return ended ? -FI_EAVAIL : -FI_ETIMEDOUT;
}

}  // namespace tern::fabric
