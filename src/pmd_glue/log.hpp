// Tern's messages to rte_log, of the type lib.tern.
#pragma once

#include <fmt/core.h>
#include <rte_log.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace tern::link {

inline constexpr std::string_view kLogLevels = "error, warning, notice, info or debug";

/// For the whole process. An empty name restores the level from before the first change. False if
/// it is not one of kLogLevels.
bool set_log_level(std::string_view name);
std::string_view log_level();
bool is_log_level(std::string_view name);

/// `level` is an RTE_LOG_*.
bool can_log(std::uint32_t level);
void write_log(std::uint32_t level, const std::string& line);

template <class... Args>
void log(std::uint32_t level, fmt::format_string<Args...> format, Args&&... args) {
  if (can_log(level)) {
    write_log(level, fmt::format(format, std::forward<Args>(args)...));
  }
}

}  // namespace tern::link
