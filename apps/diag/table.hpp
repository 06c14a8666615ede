#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tern::diag {

using Lines = std::vector<std::string>;

/// With control characters replaced, so that another's text cannot steer the terminal.
std::string printable(std::string_view text);

/// Lines up cells in columns. The first row has the headings; columns of numbers go to the right.
Lines tabulate(const std::vector<Lines>& cells);

}  // namespace tern::diag
