#pragma once

#include <cstddef>
#include <vector>

#include "diag/process.hpp"
#include "diag/shell.hpp"

namespace tern::diag {

/// The commands that look into a process. Both arguments must outlive them.
std::vector<Command> looking_commands(Process& process, Baseline& cleared);

/// Reads an optional argument, or throws.
double number_at(const Words& words, std::size_t index, double otherwise, double least,
                 double most);

}  // namespace tern::diag
