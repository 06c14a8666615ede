#pragma once

#include <memory>

#include <tern/config.hpp>

#include "pmd_glue/link.hpp"

namespace tern::link {

/// Throws Error unless every probability is from 0 to 1.
void check_faults(const Faults& faults);

/// Wraps `queue` so that the frames sent through it are lost, repeated, delayed and damaged, in
/// place of any earlier faults. With none, it leaves the bare queue.
void set_faults(std::unique_ptr<Queue>& queue, const Link& link, const Faults& faults,
                Counters& counters);

}  // namespace tern::link
