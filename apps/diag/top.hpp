#pragma once

#include <cstddef>

#include "diag/process.hpp"
#include "diag/signals.hpp"

namespace tern::diag {

/// Shows rates, `count` times or with 0 until a key or a signal ends it. On a terminal it fills the
/// screen unless there is a count; otherwise one view follows another.
void run_top(Process& process, Seconds interval, std::size_t count);

}  // namespace tern::diag
