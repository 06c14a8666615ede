#include "pmd_glue/log.hpp"

#include <algorithm>
#include <array>

namespace tern::link {
namespace {

constexpr std::array<std::string_view, 5> kFromError{"error", "warning", "notice", "info", "debug"};

const auto log_type =
    static_cast<std::uint32_t>(rte_log_register_type_and_pick_level("lib.tern", RTE_LOG_WARNING));

}  // namespace

bool is_log_level(std::string_view name) {
  return std::ranges::contains(kFromError, name);
}

std::string_view log_level() {
  const int level = std::clamp<int>(rte_log_get_level(log_type), RTE_LOG_ERR, RTE_LOG_DEBUG);
  return kFromError.at(static_cast<std::size_t>(level) - RTE_LOG_ERR);
}

bool set_log_level(std::string_view name) {
  static const std::string_view at_first = log_level();
  name = name.empty() ? at_first : name;
  const auto step =
      static_cast<std::uint32_t>(std::ranges::find(kFromError, name) - kFromError.begin());
  return is_log_level(name) && rte_log_set_level(log_type, RTE_LOG_ERR + step) == 0;
}

bool can_log(std::uint32_t level) {
  return rte_log_can_log(log_type, level);
}

void write_log(std::uint32_t level, const std::string& line) {
  rte_log(level, log_type, "TERN: %s\n", line.c_str());
}

}  // namespace tern::link
