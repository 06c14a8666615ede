// Rows, for people.
#pragma once

#include <string>
#include <string_view>

#include "diag/process.hpp"
#include "diag/table.hpp"

namespace tern::diag {

/// A table of the main fields, and under each row its other totals that are not 0.
void show_summary(std::string_view subject, const Rows& rows);
/// Every field, one to a line.
void show_whole(const Rows& rows);

/// A field by its short name, or one of the columns of the summary of peers.
std::string cell_of(const Row& row, std::string_view column);

/// Percentages of a peer's frames: of ours that were resent, and of its own that never came.
double percent_resent(const Row& peer);
double percent_missing(const Row& peer);

}  // namespace tern::diag
