#pragma once

namespace tern::perf {

/// Runs each test over a ring port pair in both modes, and prints a table. It needs an EAL with
/// two lcores, and throws if any message is lost or damaged.
void run_demo();

}  // namespace tern::perf
