#include "pmd_glue/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "pmd_glue/option_list.hpp"

namespace tern::link {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 0; at < to.size(); ++at) {
      const bool same = std::tolower(static_cast<unsigned char>(letter)) ==
                        std::tolower(static_cast<unsigned char>(to[at]));
      const std::size_t replaced = std::exchange(diagonal, row[at + 1]) + (same ? 0 : 1);
      row[at + 1] = std::min({replaced, row[at] + 1, row[at + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view nearest_spelling(std::string_view typed, std::span<const std::string> names) {
  const auto distance = [&](const std::string& name) {
    // Swapped letters count as one slip.
    return std::min(edit_distance(typed, name),
                    std::ranges::is_permutation(typed, name) ? 1 : SIZE_MAX);
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  const bool is_near = nearest != names.end() && distance(*nearest) <= (nearest->size() + 2) / 4;
  return is_near ? std::string_view(*nearest) : std::string_view();
}

std::string unknown_name(std::string_view thing, std::string_view typed,
                         std::span<const std::string> names) {
  const std::string start = fmt::format("unknown {} {}; ", thing, quoted(typed));
  if (const std::string_view nearest = nearest_spelling(typed, names); !nearest.empty()) {
    return fmt::format("{}did you mean {}?", start, nearest);
  }
  std::string all;
  for (const std::string& name : names) {
    append_item(all, name);
  }
  return fmt::format("{}the {}s are {}", start, thing, all);
}

}  // namespace tern::link
