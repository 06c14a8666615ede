// Sizes and times as text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tern::lcore {

struct Unit {
  std::string_view suffix;
  std::uint64_t factor;
};

inline constexpr std::uint64_t kKibi = 1024;
inline constexpr std::uint64_t kMebi = kKibi * kKibi;
inline constexpr std::uint64_t kGibi = kMebi * kKibi;
inline constexpr std::uint64_t kMillisecond = 1'000'000;
inline constexpr std::uint64_t kSecond = 1000 * kMillisecond;

// Largest first.
inline constexpr std::array<Unit, 4> kSizeUnits{
    {{"G", kGibi}, {"M", kMebi}, {"K", kKibi}, {"", 1}}};
inline constexpr std::array<Unit, 4> kTimeUnits{
    {{"s", kSecond}, {"ms", kMillisecond}, {"us", 1000}, {"ns", 1}}};

/// Nothing unless it is a whole number and one of the units.
std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units);
/// In the largest unit that is exact.
std::string format_quantity(std::uint64_t value, std::span<const Unit> units);

}  // namespace tern::lcore
