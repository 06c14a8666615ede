#include "lcore/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <variant>

#include <tern/status.hpp>

#include "mempool/datagram.hpp"
#include "pmd_glue/option_list.hpp"
#include "proto/wire/frame.hpp"

namespace tern {
namespace {

using std::chrono::nanoseconds;

struct Unit {
  std::string_view suffix;
  std::uint64_t factor;
};

constexpr std::uint64_t kKibi = 1024;
constexpr std::uint64_t kMebi = kKibi * kKibi;
constexpr std::uint64_t kGibi = kMebi * kKibi;
constexpr std::uint64_t kMillisecond = 1'000'000;
constexpr std::uint64_t kSecond = 1000 * kMillisecond;

// Largest first.
constexpr std::array<Unit, 4> kSizeUnits{{{"G", kGibi}, {"M", kMebi}, {"K", kKibi}, {"", 1}}};
constexpr std::array<Unit, 4> kTimeUnits{
    {{"s", kSecond}, {"ms", kMillisecond}, {"us", 1000}, {"ns", 1}}};

std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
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

std::string format_quantity(std::uint64_t value, std::span<const Unit> units) {
  const Unit& unit = value == 0 ? units.back() : *std::ranges::find_if(units, [&](const Unit& u) {
    return value % u.factor == 0;
  });
  return fmt::format("{}{}", value / unit.factor, unit.suffix);
}

struct Setting {
  using Size = std::uint64_t Settings::*;
  using Time = nanoseconds Settings::*;

  std::string_view name;
  std::variant<Size, Time> field;
  std::uint64_t least;
  std::uint64_t most;
  bool power_of_two = false;

  [[nodiscard]] std::span<const Unit> units() const {
    return std::holds_alternative<Time>(field) ? kTimeUnits : kSizeUnits;
  }

  [[nodiscard]] std::uint64_t get(const Settings& settings) const {
    const Time* time = std::get_if<Time>(&field);
    return time != nullptr ? static_cast<std::uint64_t>((settings.**time).count())
                           : settings.*std::get<Size>(field);
  }

  void put(Settings& settings, std::uint64_t value) const {
    if (const Time* time = std::get_if<Time>(&field)) {
      settings.** time = nanoseconds(value);
    } else {
      settings.*std::get<Size>(field) = value;
    }
  }

  [[nodiscard]] std::uint64_t checked(std::optional<std::uint64_t> value,
                                      std::string_view text) const {
    if (!value || *value < least || *value > most ||
        (power_of_two && !std::has_single_bit(*value))) {
      throw Error(Status::invalid_argument,
                  fmt::format("setting {} must be {}{} from {} to {}, not {}", name,
                              power_of_two ? "a power of two" : "a whole number",
                              std::holds_alternative<Time>(field) ? " with a unit" : "",
                              format_quantity(least, units()), format_quantity(most, units()),
                              link::quoted(text)));
    }
    return *value;
  }
};

constexpr std::uint64_t kDay = 86400 * kSecond;

constexpr std::array kSettings{
    Setting{"peer_timeout", &Settings::peer_timeout, 10 * kMillisecond, kDay},
    Setting{"close_timeout", &Settings::close_timeout, kMillisecond, kDay},
    Setting{"caretaker_tick", &Settings::caretaker_tick, kMillisecond / 10, kSecond},
    Setting{"max_peers", &Settings::max_peers, 1, kMebi},
    Setting{"max_operations", &Settings::max_operations, 1, 64 * kMebi},
    Setting{"max_injects", &Settings::max_injects, 1, kMebi},
    Setting{"max_regions", &Settings::max_regions, 1, 64 * kKibi},
    Setting{"eager_limit", &Settings::eager_limit, 0, kMebi},
    Setting{"eager_budget", &Settings::eager_budget, 64 * kKibi, 16 * kGibi},
    Setting{"flight_frames", &Settings::flight_frames, 1, wire::kLargestWindow},
    Setting{"window_frames", &Settings::window_frames, 64, wire::kLargestWindow, true},
    Setting{"send_frames", &Settings::send_frames, 64, 16 * kMebi},
    Setting{"engines", &Settings::engines, 1, 32},
    Setting{"source_ports", &Settings::source_ports, 0, kMaxSourcePorts},
    Setting{"queue_target", &Settings::queue_target, 0, 50 * kMillisecond},
};

}  // namespace

void Settings::set(std::string_view key, std::string_view value) {
  const auto* setting = std::ranges::find(kSettings, key, &Setting::name);
  if (setting == kSettings.end()) {
    std::string names;
    for (const Setting& known : kSettings) {
      link::append_item(names, known.name);
    }
    throw Error(Status::invalid_argument,
                fmt::format("unknown setting {}; the settings are {}", link::quoted(key), names));
  }
  setting->put(*this, setting->checked(parse_quantity(value, setting->units()), value));
}

void Settings::set(std::string_view assignment) {
  const std::size_t equals = std::min(assignment.find('='), assignment.size());
  set(assignment.substr(0, equals), assignment.substr(std::min(equals + 1, assignment.size())));
}

void lcore::check_settings(const Settings& settings) {
  for (const Setting& setting : kSettings) {
    const std::uint64_t value = setting.get(settings);
    std::ignore = setting.checked(value, format_quantity(value, setting.units()));
  }
}

std::uint64_t parse_size(std::string_view text) {
  const std::optional<std::uint64_t> size = parse_quantity(text, kSizeUnits);
  if (!size) {
    throw Error(
        Status::invalid_argument,
        link::quoted(text) + " is not a size: write a whole number, then K, M or G if wanted");
  }
  return *size;
}

}  // namespace tern
