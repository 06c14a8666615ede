#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tern/address.hpp>
#include <tern/secret.hpp>

namespace tern {

enum class Mode : std::uint8_t {
  /// Dedicated if the EAL has an idle lcore for each engine and no link is a guest, else inline.
  automatic,
  /// An engine lcore runs the protocol, and workers reach it through rings.
  dedicated,
  /// A worker's own calls run the protocol; a caretaker thread steps in when they stop.
  inlined,
};

/// "automatic", "dedicated" or "inline".
std::string_view to_string(Mode mode) noexcept;

/// Damage done on purpose to the frames that a context sends. Each is a probability per frame.
struct Faults {
  double loss = 0;
  double duplicate = 0;
  double reorder = 0;
  double corrupt = 0;
  std::uint64_t seed = 1;

  /// Reads "loss=0.01,dup=0.01,reorder=0.01,corrupt=0.001,seed=1", in any subset. Throws Error.
  static Faults parse(std::string_view text);
};

/// Limits and times, most of them for each worker. docs/configuration.md gives the meanings and
/// ranges.
struct Settings {
  std::chrono::nanoseconds peer_timeout = std::chrono::seconds(10);
  std::chrono::nanoseconds close_timeout = std::chrono::seconds(10);
  std::chrono::nanoseconds caretaker_tick = std::chrono::milliseconds(2);
  std::uint64_t max_peers = 4096;
  std::uint64_t max_operations = 131072;
  std::uint64_t max_injects = 4096;
  std::uint64_t max_regions = 4096;
  std::uint64_t eager_limit = std::uint64_t{32} << 10U;
  std::uint64_t eager_budget = std::uint64_t{128} << 20U;
  std::uint64_t flight_frames = 256;
  std::uint64_t window_frames = 4096;
  std::uint64_t send_frames = 16384;
  std::uint64_t engines = 1;
  std::uint64_t source_ports = 0;
  std::chrono::nanoseconds queue_target{0};

  /// Sets one field by name from text, such as ("peer_timeout", "2s"). Throws Error.
  void set(std::string_view key, std::string_view value);
  /// The same, from "peer_timeout=2s".
  void set(std::string_view assignment);
};

struct Config {
  /// "udp:IP", "ethdev:PORT,ip=IP/N", "verbs:IP" or "guest:PORT,ip=IP/N,pool=NAME", each with the
  /// options in docs/devices.md. Up to four, joined by ';', are rails.
  std::string link = "udp:127.0.0.1";
  Mode mode = Mode::automatic;
  /// The lcore of the first dedicated engine. Contexts that name the same one share it. By default,
  /// and for further engines, the highest-numbered lcores that are idle or already run engines,
  /// those on the device's NUMA node first.
  std::optional<unsigned> engine_lcore{};
  Faults faults{};
  Settings settings{};
  /// With one, workers talk only to those that have the same, and encrypt every frame.
  Secret secret{};
  /// Whether a Context takes the keys that are at their defaults here from TERN_KEY variables, and
  /// from the file that TERN_CONF names.
  bool reads_environment = true;
  /// For the whole process: the level of the rte_log type lib.tern, unless this is empty.
  std::string log_level{};

  /// Where load() found each value, so that a later error can say.
  struct Origin {
    std::string place;
    std::string key;
    std::string value;
  };
  std::vector<Origin> origins{};

  /// Sets any key of docs/configuration.md from text, such as ("mode", "inline"). Throws Error.
  void set(std::string_view key, std::string_view value);
  /// The same, from "mode=inline".
  void set(std::string_view assignment);
  /// Sets what a TOML file says, and then what TERN_KEY variables say. With no path, the file is
  /// TERN_CONF, if there is one. It clears `reads_environment`, so later changes win. Throws Error,
  /// which names the file and line, or the variable.
  void load(const std::string& path = {});

  /// The IP address of the first link, with port 0. It opens nothing. Throws Error.
  [[nodiscard]] Address address() const;

  struct Entry {
    /// These two are static.
    std::string_view key;
    std::string_view meaning;
    std::string range;
    /// As set() takes it, or empty for none. A secret shows only as "given".
    std::string value;
  };
  /// Every key.
  [[nodiscard]] std::vector<Entry> describe() const;
};

/// The keys that Context::set can change.
inline constexpr std::array<std::string_view, 6> kLiveKeys{
    "faults", "log_level", "peer_timeout", "close_timeout", "eager_limit", "flight_frames"};

/// Reads a size such as "32", "8K" or "5G", in powers of 1024. Throws Error.
std::uint64_t parse_size(std::string_view text);

}  // namespace tern
