#pragma once

#include "diag/process.hpp"

namespace tern::diag {

/// Prints every number in Prometheus's text format.
void print_metrics(Process& process);

}  // namespace tern::diag
