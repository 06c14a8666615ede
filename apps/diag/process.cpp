#include "diag/process.hpp"

#include <algorithm>

namespace tern::diag {
namespace {

// An id is used again by a later object, whose totals start from 0.
bool continues(const Row& row, const Row& before) {
  return row.text("peer") == before.text("peer") &&
         std::ranges::none_of(row.fields, [&](const Field& field) {
           return field.name.ends_with(kTotal) &&
                  row.number(field.name) < before.number(field.name);
         });
}

}  // namespace

std::string_view short_name(const Field& field) {
  const std::string_view name = field.name;
  return name.substr(0, name.size() - (name.ends_with(kTotal) ? kTotal.size() : 0));
}

void Baseline::remember(const std::string& subject, const Rows& rows) {
  std::erase_if(rows_, [&](const auto& entry) { return entry.first.first == subject; });
  for (const Row& row : rows) {
    rows_[{subject, row.id}] = row;
  }
}

Rows Baseline::since(const std::string& subject, Rows rows) const {
  for (Row& row : rows) {
    const auto before = rows_.find({subject, row.id});
    if (before == rows_.end() || !continues(row, before->second)) {
      continue;
    }
    for (Field& field : row.fields) {
      if (field.name.ends_with(kTotal)) {
        field.value = row.number(field.name) - before->second.number(field.name);
      }
    }
  }
  return rows;
}

}  // namespace tern::diag
