#include "diag/table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tern::diag {

std::string printable(std::string_view text) {
  constexpr unsigned char kDelete = 0x7f;
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char each) { return each < ' ' || each == kDelete; }, '?');
  return safe;
}

Lines tabulate(const std::vector<Lines>& cells) {
  Lines lines(cells.size());
  for (std::size_t column = 0; column < cells.front().size(); ++column) {
    std::size_t width = 0;
    bool is_text = false;
    for (const Lines& row : cells) {
      const std::string& cell = row[column];
      width = std::max(width, cell.size());
      is_text |=
          &row != &cells.front() && (cell.find_first_not_of("0123456789.%kMG") != cell.npos ||
                                     std::ranges::count(cell, '.') > 1);
    }
    for (std::size_t row = 0; row < cells.size(); ++row) {
      lines[row] += fmt::format(fmt::runtime(is_text ? "{:<{}}  " : "{:>{}}  "),
                                printable(cells[row][column]), width);
    }
  }
  for (std::string& line : lines) {
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace tern::diag
