// The configuration keys that are not Settings.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>

#include <tern/config.hpp>
#include <tern/status.hpp>

#include "lcore/settings.hpp"
#include "pmd_glue/link.hpp"
#include "pmd_glue/log.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern {
namespace {

struct Choice {
  std::string_view name;
  std::string_view range;
  std::string_view meaning;
  std::string (*get)(const Config&);
  void (*put)(Config&, std::string_view);
};

constexpr std::string_view kModes = "automatic, dedicated or inline";

void put_mode(Config& config, std::string_view text) {
  for (const Mode mode : {Mode::automatic, Mode::dedicated, Mode::inlined}) {
    if (to_string(mode) == text) {
      config.mode = mode;
      return;
    }
  }
  lcore::refuse_value("mode", kModes, text);
}

void put_engine_lcore(Config& config, std::string_view text) {
  const std::optional<unsigned> number = link::parse_number<unsigned>(text);
  if (!number && !text.empty()) {
    lcore::refuse_value("engine_lcore", "an lcore's number", text);
  }
  config.engine_lcore = number;
}

void put_log_level(Config& config, std::string_view text) {
  if (!text.empty() && !link::is_log_level(text)) {
    lcore::refuse_value("log_level", link::kLogLevels, text);
  }
  config.log_level = text;
}

std::string get_faults(const Config& config) {
  const Faults& faults = config.faults;
  return faults.loss + faults.duplicate + faults.reorder + faults.corrupt == 0
             ? ""
             : fmt::format("loss={},dup={},reorder={},corrupt={},seed={}", faults.loss,
                           faults.duplicate, faults.reorder, faults.corrupt, faults.seed);
}

constexpr std::array kChoices{
    Choice{"link", "1 to 4, joined by ;", "The device and its address; several are rails",
           [](const Config& config) { return config.link; },
           [](Config& config, std::string_view text) { config.link = text; }},
    Choice{"mode", kModes, "Who runs the protocol",
           [](const Config& config) { return std::string(to_string(config.mode)); }, put_mode},
    Choice{"engine_lcore", "an lcore",
           "That of the first dedicated engine; by default the highest idle one",
           [](const Config& config) {
             return config.engine_lcore ? std::to_string(*config.engine_lcore) : "";
           },
           put_engine_lcore},
    Choice{"key_file", "a path", "Holds the secret that authenticates and encrypts",
           [](const Config& config) { return std::string(config.secret ? "given" : ""); },
           [](Config& config, std::string_view text) {
             config.secret = text.empty() ? Secret() : Secret::from_file(std::string(text));
           }},
    Choice{"faults", "a list", "Damage done on purpose to the frames sent", get_faults,
           [](Config& config, std::string_view text) { config.faults = Faults::parse(text); }},
    Choice{"log_level", link::kLogLevels,
           "What the process logs as lib.tern; by default what the EAL was told",
           [](const Config& config) { return config.log_level; }, put_log_level},
};

}  // namespace

void Config::set(std::string_view key, std::string_view value) {
  if (const auto* choice = std::ranges::find(kChoices, key, &Choice::name);
      choice != kChoices.end()) {
    choice->put(*this, value);
  } else if (const std::vector<Entry> known = describe();
             !std::ranges::contains(known, key, &Entry::key)) {
    lcore::refuse_key(key, known);
  } else {
    settings.set(key, value);
  }
}

void lcore::require_live(std::string_view key, std::string_view value) {
  if (std::ranges::contains(kLiveKeys, key)) {
    return;
  }
  // A key that does not exist gets the better error.
  Config().set(key, value);
  std::string live;
  for (const std::string_view each : kLiveKeys) {
    link::append_item(live, each);
  }
  throw Error(Status::invalid_argument,
              fmt::format("{} cannot change while a context is open; {} can", key, live));
}

void Config::set(std::string_view assignment) {
  lcore::assign(*this, assignment);
}

Address Config::address() const {
  return link::first_address(link);
}

std::vector<Config::Entry> Config::describe() const {
  std::vector<Entry> entries;
  entries.reserve(kChoices.size());
  for (const Choice& choice : kChoices) {
    entries.push_back({choice.name, choice.meaning, std::string(choice.range), choice.get(*this)});
  }
  std::ranges::move(lcore::describe(settings), std::back_inserter(entries));
  return entries;
}

}  // namespace tern
