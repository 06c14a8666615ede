#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tern::link {

/// The one of `names` that `typed` is probably meant to be, or nothing. Case does not count.
std::string_view nearest_spelling(std::string_view typed, std::span<const std::string> names);

/// Says that `typed` is no such `thing`, and which is nearest, or else lists them.
std::string unknown_name(std::string_view thing, std::string_view typed,
                         std::span<const std::string> names);

}  // namespace tern::link
