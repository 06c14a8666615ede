// Looking into the contexts of this process. docs/monitoring.md is the guide, and rte_telemetry
// offers the same to other processes.
//
// Any thread may call these, but not from a packer or copier. They are slow, and pause each engine
// that they look at for some microseconds.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tern {

struct Field {
  /// One that ends in "_total" only rises. Any other number is a level now.
  std::string name;
  std::variant<std::uint64_t, std::string> value;
};

/// The state of one link, peer or other object.
struct Row {
  /// Tells it from the other rows of its subject, for as long as the object lasts.
  std::string id;
  std::vector<Field> fields{};

  /// These give 0, or nothing, if there is no such field.
  [[nodiscard]] std::uint64_t number(std::string_view name) const noexcept;
  [[nodiscard]] std::string_view text(std::string_view name) const noexcept;
};

inline constexpr std::array kSubjects{"port", "queues", "lcore",  "worker", "peer",
                                      "pool", "ring",   "config", "capture"};

/// The first `most` rows of one of kSubjects, or those that follow the row whose id is `after`.
/// Throws Error with `invalid_argument`.
std::vector<Row> inspect(std::string_view subject, std::string_view after = {},
                         std::size_t most = SIZE_MAX);

struct CaptureLimits {
  /// Longer packets are cut short.
  std::uint64_t packet_bytes = 65535;
  /// Packets that would make the file longer are left out, and counted.
  std::uint64_t file_bytes = std::uint64_t{1} << 30U;
};

/// Writes what every link sends and receives to a new pcapng file, until stop_capture() or exit.
/// Throws Error if the file exists or cannot be made, or if a capture is running.
void start_capture(const std::string& path, const CaptureLimits& limits = {});
/// Returns the capture's last row. Throws Error if none is running, or if writing has failed.
Row stop_capture();

}  // namespace tern
