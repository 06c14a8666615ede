#pragma once

#include <chrono>
#include <cstdint>

#include <tern/config.hpp>

namespace tern::soak {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

inline constexpr unsigned kMostProcesses = 32;
/// The process that is never killed.
inline constexpr unsigned kSurvivor = 0;

struct Plan {
  Seconds length{};
  unsigned processes = 4;
  std::uint64_t seed = 1;
  Config config{};

  [[nodiscard]] Duration peer_timeout() const { return config.settings.peer_timeout; }
  /// Whatever takes longer than this has hung.
  [[nodiscard]] Duration patience() const { return 20s + (10 * peer_timeout()); }
};

}  // namespace tern::soak
