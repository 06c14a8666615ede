// The table of Settings' fields. config.cpp has the other keys.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <tern/config.hpp>

namespace tern::lcore {

/// Throws an Error that names the first setting that is out of range.
void check_settings(const Settings& settings);

std::vector<Config::Entry> describe(const Settings& settings);

/// These throw Error.
void require_live(std::string_view key, std::string_view value);
[[noreturn]] void refuse_key(std::string_view key, std::span<const Config::Entry> known);
[[noreturn]] void refuse_value(std::string_view key, std::string_view wanted,
                               std::string_view text);

/// Sets "KEY=VALUE".
template <class Target>
void assign(Target& target, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  target.set(assignment.substr(0, equals),
             equals != std::string_view::npos ? assignment.substr(equals + 1) : "");
}

}  // namespace tern::lcore
