// Configuration from a TOML file and from TERN_ variables.
#include "lcore/config_sources.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <tern/status.hpp>

#include "pmd_glue/option_list.hpp"
#include "pmd_glue/spelling.hpp"
#include "pmd_glue/system_call.hpp"

namespace tern::lcore {
namespace {

constexpr std::string_view kPrefix = "TERN_";
constexpr std::size_t kDistinctiveLength = 8;

using Assignment = Config::Origin;
using Assignments = std::vector<Assignment>;

[[noreturn]] void fail_at(std::string_view origin, std::string_view problem) {
  throw Error(Status::invalid_argument, fmt::format("{}: {}", origin, problem));
}

std::string text_of(const toml::node& node, std::string_view origin) {
  if (const auto* text = node.as_string()) {
    return text->get();
  }
  if (const auto* number = node.as_integer()) {
    return std::to_string(number->get());
  }
  if (!node.is_array() || !node.is_homogeneous(toml::node_type::string)) {
    fail_at(origin, node.is_table() ? "keys go at the top level, with no tables"
                                    : "write a whole number, or text in quotes");
  }
  std::string rails;
  for (const toml::node& each : *node.as_array()) {
    link::append_item(rails, each.ref<std::string>(), ";");
  }
  return rails;
}

toml::table parse_file(const std::string& path, std::string_view named_by) {
  std::ifstream file(path, std::ios::binary);
  if (file.peek(); !file.is_open() || file.bad()) {
    link::throw_system_error(fmt::format("read the configuration file '{}'{}", path, named_by));
  }
  try {
    return file.eof() ? toml::table() : toml::parse(file);
  } catch (const toml::parse_error& error) {
    fail_at(fmt::format("{}:{}", path, error.source().begin.line),
            fmt::format("{}. The file is TOML in UTF-8, as in: peer_timeout = \"2s\"",
                        error.description()));
  }
}

void read_file(const std::string& path, std::string_view named_by, Assignments& found) {
  for (const auto& [key, node] : parse_file(path, named_by)) {
    const std::string origin = fmt::format("{}:{}", path, key.source().begin.line);
    std::string value = text_of(node, origin);
    if (key == "key_file" && !value.empty()) {
      value = std::filesystem::path(path).parent_path() / value;
    }
    found.push_back({origin, std::string(key.str()), value});
  }
}

// Other programs have TERN_ variables too, so only a near miss of a long key is an error.
void read_variables(Assignments& found) {
  std::vector<std::string> keys;
  for (const Config::Entry& entry : Config().describe()) {
    keys.emplace_back(entry.key);
  }
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    const std::string_view variable(*each);
    const std::size_t equals = variable.find('=');
    if (!variable.starts_with(kPrefix) || equals == std::string_view::npos) {
      continue;
    }
    const std::string_view name = variable.substr(0, equals);
    const std::string_view key = link::nearest_spelling(name.substr(kPrefix.size()), keys);
    if (key.empty() || equals + 1 == variable.size()) {
      continue;
    }
    std::string right(kPrefix);
    std::ranges::transform(key, std::back_inserter(right),
                           [](char letter) { return static_cast<char>(std::toupper(letter)); });
    if (name == right) {
      found.push_back({right, std::string(key), std::string(variable.substr(equals + 1))});
    } else if (key.size() >= kDistinctiveLength) {
      throw Error(Status::invalid_argument,
                  fmt::format("unknown variable {}; did you mean {}?", link::quoted(name), right));
    }
  }
}

// Later ones win.
Assignments gather(std::string path) {
  const char* named = path.empty() ? std::getenv("TERN_CONF") : nullptr;
  if (named != nullptr) {
    path = named;
  }
  Assignments found;
  if (!path.empty()) {
    read_file(path, named != nullptr ? " that TERN_CONF names" : "", found);
  }
  read_variables(found);
  return found;
}

void assign_all(const Assignments& assignments, Config& config) {
  for (const Assignment& each : assignments) {
    try {
      config.set(each.key, each.value);
    } catch (const Error& error) {
      throw Error(error.status(), fmt::format("{}: {}", each.place, error.what()));
    }
  }
  config.origins = assignments;
  config.reads_environment = false;
}

}  // namespace

std::string origin_of(const Config& config, std::string_view key) {
  const std::vector<Config::Entry> entries = config.describe();
  const std::string& value = std::ranges::find(entries, key, &Config::Entry::key)->value;
  const auto found = std::find_if(config.origins.rbegin(), config.origins.rend(),
                                  [&](const Assignment& each) { return each.key == key; });
  return found != config.origins.rend() && found->value == value ? found->place + ": " : "";
}

void fill_from_environment(Config& config) {
  if (!config.reads_environment) {
    return;
  }
  Assignments assignments = gather({});
  const std::vector<Config::Entry> defaults = Config().describe();
  for (std::size_t at = 0; const Config::Entry& entry : config.describe()) {
    if (entry.value != defaults[at++].value) {
      std::erase_if(assignments, [&](const Assignment& each) { return each.key == entry.key; });
    }
  }
  assign_all(assignments, config);
}

}  // namespace tern::lcore

void tern::Config::load(const std::string& path) {
  lcore::assign_all(lcore::gather(path), *this);
}
