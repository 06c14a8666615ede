#include "lcore/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <variant>

#include <tern/status.hpp>

#include "lcore/quantity.hpp"
#include "mempool/datagram.hpp"
#include "pmd_glue/option_list.hpp"
#include "pmd_glue/spelling.hpp"
#include "proto/wire/frame.hpp"

namespace tern {
namespace {

using namespace lcore;
using std::chrono::nanoseconds;

struct Setting {
  using Size = std::uint64_t Settings::*;
  using Time = nanoseconds Settings::*;

  std::string_view name;
  std::variant<Size, Time> field;
  std::uint64_t least;
  std::uint64_t most;
  std::string_view meaning;
  bool power_of_two = false;

  [[nodiscard]] std::string format(std::uint64_t value) const {
    return format_quantity(value, units());
  }
  [[nodiscard]] std::string range() const {
    return fmt::format("{} to {}", format(least), format(most));
  }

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
      refuse_value(name,
                   fmt::format("{}{} from {}", power_of_two ? "a power of two" : "a whole number",
                               std::holds_alternative<Time>(field) ? " with a unit" : "", range()),
                   text);
    }
    return *value;
  }
};

constexpr std::uint64_t kDay = 86400 * kSecond;

constexpr std::array kSettings{
    Setting{"peer_timeout", &Settings::peer_timeout, 10 * kMillisecond, kDay,
            "Silence after which a peer is unreachable"},
    Setting{"close_timeout", &Settings::close_timeout, kMillisecond, kDay,
            "The longest that a close drains"},
    Setting{"caretaker_tick", &Settings::caretaker_tick, kMillisecond / 10, kSecond,
            "How often the caretaker looks at inline workers"},
    Setting{"max_peers", &Settings::max_peers, 1, kMebi,
            "Peers at once; one more is refused. A peer that has gone counts until its messages "
            "are received"},
    Setting{"max_operations", &Settings::max_operations, 1, 64 * kMebi,
            "Operations posted and not yet polled; one more gets try_again"},
    Setting{"max_injects", &Settings::max_injects, 1, kMebi,
            "Copied operations that are waiting to be sent or answered; one more gets try_again"},
    Setting{"max_regions", &Settings::max_regions, 1, 64 * kKibi, "Registered regions"},
    Setting{"eager_limit", &Settings::eager_limit, 0, kMebi,
            "Longer messages wait at the sender until a receive pulls them"},
    Setting{"eager_budget", &Settings::eager_budget, 64 * kKibi, 16 * kGibi,
            "Memory for messages that arrive early, and for serving peers' accesses; one of up to "
            "40 bytes takes 128"},
    Setting{"flight_frames", &Settings::flight_frames, 1, wire::kLargestWindow,
            "The largest congestion window: unacknowledged frames to one peer, on each rail"},
    Setting{"window_frames", &Settings::window_frames, 64, wire::kLargestWindow,
            "How far a peer may run ahead of a lost frame; a power of two", true},
    Setting{"send_frames", &Settings::send_frames, 64, 16 * kMebi,
            "Unacknowledged frames to all peers together; each can always have 4"},
    Setting{"engines", &Settings::engines, 1, 32, "Engines, each with a queue on every link"},
    Setting{"source_ports", &Settings::source_ports, 0, kMaxSourcePorts,
            "Paths on each UDP rail. 0 is one, or 16 where they may avoid congestion"},
    Setting{"queue_target", &Settings::queue_target, 0, 50 * kMillisecond,
            "Time in queues that counts as congestion. 0 is the link's own figure"},
};

}  // namespace

void Settings::set(std::string_view key, std::string_view value) {
  const auto* setting = std::ranges::find(kSettings, key, &Setting::name);
  if (setting == kSettings.end()) {
    refuse_key(key, describe(*this));
  }
  setting->put(*this, setting->checked(parse_quantity(value, setting->units()), value));
}

void Settings::set(std::string_view assignment) {
  assign(*this, assignment);
}

void lcore::check_settings(const Settings& settings) {
  for (const Setting& setting : kSettings) {
    const std::uint64_t value = setting.get(settings);
    std::ignore = setting.checked(value, setting.format(value));
  }
}

std::vector<Config::Entry> lcore::describe(const Settings& settings) {
  std::vector<Config::Entry> entries;
  entries.reserve(kSettings.size());
  for (const Setting& setting : kSettings) {
    entries.push_back(
        {setting.name, setting.meaning, setting.range(), setting.format(setting.get(settings))});
  }
  return entries;
}

void lcore::refuse_key(std::string_view key, std::span<const Config::Entry> known) {
  std::vector<std::string> names;
  for (const Config::Entry& entry : known) {
    names.emplace_back(entry.key);
  }
  throw Error(Status::invalid_argument, link::unknown_name("setting", key, names));
}

void lcore::refuse_value(std::string_view key, std::string_view wanted, std::string_view text) {
  throw Error(Status::invalid_argument,
              fmt::format("setting {} must be {}, not {}", key, wanted, link::quoted(text)));
}

}  // namespace tern
