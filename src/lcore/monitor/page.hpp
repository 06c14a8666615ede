#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <tern/monitor.hpp>

namespace tern::lcore {

/// Collects the rows that one call of inspect() asked for. A row's id is the number of its context
/// and two more, and rows are offered in rising order.
class Page {
 public:
  /// Throws Error if `after` is neither empty nor an id.
  Page(std::string_view after, std::size_t most);

  void enter_context(std::uint32_t number) { context_ = number; }

  /// How many more rows it takes.
  [[nodiscard]] std::size_t room() const { return most_ - rows_.size(); }
  /// The lowest `minor` that is wanted under this `major`, if any is.
  [[nodiscard]] std::optional<std::uint32_t> first_wanted(std::size_t major) const;
  [[nodiscard]] bool wants(std::size_t major, std::size_t minor = 0) const {
    return minor >= first_wanted(major).value_or(UINT32_MAX);
  }

  /// Does nothing if the row is not wanted.
  void add(std::size_t major, std::size_t minor, std::vector<Field> fields);

  [[nodiscard]] std::vector<Row> take() { return std::move(rows_); }

 private:
  using Id = std::array<std::uint32_t, 3>;

  Id first_{};
  std::size_t most_;
  std::uint32_t context_ = 0;
  std::vector<Row> rows_;
};

}  // namespace tern::lcore
