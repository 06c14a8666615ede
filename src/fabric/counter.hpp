#pragma once

#include <cstdint>

#include "fabric/domain.hpp"
#include "fabric/feeder.hpp"

namespace tern::fabric {

class Counter final : public Object<Counter, fid_cntr> {
 public:
  Counter(Domain& domain, const fi_cntr_attr& attributes, void* context);

  std::uint64_t successes = 0;
  std::uint64_t failures = 0;
  Feeders feeders;

 private:
  int wait(std::uint64_t threshold, int timeout);

  Use<Domain> domain_;
  std::uint64_t failures_seen_ = 0;
};

}  // namespace tern::fabric
