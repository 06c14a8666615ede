#include "lcore/quantity.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <tern/config.hpp>
#include <tern/status.hpp>

#include "pmd_glue/option_list.hpp"

namespace tern {

std::optional<std::uint64_t> lcore::parse_quantity(std::string_view text,
                                                   std::span<const Unit> units) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto unit = std::ranges::find(units, text.substr(digits), &Unit::suffix);
  std::optional<std::uint64_t> value = link::parse_number<std::uint64_t>(text.substr(0, digits));
  if (text == "0") {
    return 0;
  }
  if (unit == units.end() || !value || __builtin_mul_overflow(*value, unit->factor, &*value)) {
    return std::nullopt;
  }
  return value;
}

std::string lcore::format_quantity(std::uint64_t value, std::span<const Unit> units) {
  const Unit& unit = value == 0 ? units.back() : *std::ranges::find_if(units, [&](const Unit& u) {
    return value % u.factor == 0;
  });
  return fmt::format("{}{}", value / unit.factor, unit.suffix);
}

std::uint64_t parse_size(std::string_view text) {
  const std::optional<std::uint64_t> size = lcore::parse_quantity(text, lcore::kSizeUnits);
  if (!size) {
    throw Error(
        Status::invalid_argument,
        link::quoted(text) + " is not a size: write a whole number, then K, M or G if wanted");
  }
  return *size;
}

}  // namespace tern
