#include "pmd_glue/option_list.hpp"

#include <fmt/core.h>

#include <ranges>
#include <utility>

#include <tern/status.hpp>

#include "pmd_glue/spelling.hpp"

namespace tern::link {

std::string quoted(std::string_view text) {
  return fmt::format("{:?}", text);
}

OptionList::OptionList(std::string subject, std::string_view text) : subject_(std::move(subject)) {
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view option(part.begin(), part.end());
    const std::size_t equals = option.find('=');
    if (equals == std::string_view::npos) {
      fail(fmt::format("{} is not KEY=VALUE", quoted(option)));
    }
    if (!values_.emplace(option.substr(0, equals), option.substr(equals + 1)).second) {
      fail(fmt::format("{} is given twice", quoted(option.substr(0, equals))));
    }
  }
}

std::optional<std::string> OptionList::take(const std::string& key) {
  known_.push_back(key);
  auto node = values_.extract(key);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

void OptionList::finish() const {
  if (!values_.empty()) {
    fail(unknown_name("option", values_.begin()->first, known_));
  }
}

void OptionList::fail(std::string_view problem) const {
  throw Error(Status::invalid_argument, fmt::format("{}: {}", subject_, problem));
}

void OptionList::fail_range(std::string_view key, std::string_view text, double least,
                            double most) const {
  fail(fmt::format("{} must be a number from {} to {}, not {}", key, least, most, quoted(text)));
}

}  // namespace tern::link
