#include "lcore/monitor/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include <tern/status.hpp>

#include "pmd_glue/option_list.hpp"

namespace tern {
namespace lcore {

Page::Page(std::string_view after, std::size_t most) : most_(most) {
  if (after.empty()) {
    return;
  }
  std::vector<std::uint32_t> numbers;
  for (const auto part : std::views::split(after, '_')) {
    numbers.push_back(
        link::parse_number<std::uint32_t>({part.begin(), part.end()}).value_or(UINT32_MAX));
  }
  if (numbers.size() != first_.size() || std::ranges::contains(numbers, UINT32_MAX)) {
    throw Error(Status::invalid_argument, link::quoted(after) + " is not a row's id");
  }
  first_ = {numbers[0], numbers[1], numbers[2] + 1};
}

std::optional<std::uint32_t> Page::first_wanted(std::size_t major) const {
  const std::pair<std::size_t, std::size_t> offered(context_, major);
  const std::pair<std::size_t, std::size_t> first(first_[0], first_[1]);
  if (room() == 0 || offered < first) {
    return std::nullopt;
  }
  return offered == first ? first_[2] : 0;
}

void Page::add(std::size_t major, std::size_t minor, std::vector<Field> fields) {
  if (wants(major, minor)) {
    fields.insert(fields.begin(), {"context", std::to_string(context_)});
    rows_.push_back({fmt::format("{}_{}_{}", context_, major, minor), std::move(fields)});
  }
}

}  // namespace lcore

namespace {

template <class Value>
const Value* find_value(const Row& row, std::string_view name) {
  const auto found = std::ranges::find(row.fields, name, &Field::name);
  return found != row.fields.end() ? std::get_if<Value>(&found->value) : nullptr;
}

}  // namespace

std::uint64_t Row::number(std::string_view name) const noexcept {
  const auto* value = find_value<std::uint64_t>(*this, name);
  return value != nullptr ? *value : 0;
}

std::string_view Row::text(std::string_view name) const noexcept {
  const auto* value = find_value<std::string>(*this, name);
  return value != nullptr ? std::string_view(*value) : "";
}

}  // namespace tern
