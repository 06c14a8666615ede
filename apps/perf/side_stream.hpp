#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "perf/plan.hpp"

namespace tern::perf {

/// Large tagged messages, which compete with a test for its connection.
struct SideStream {
  static constexpr std::size_t kMessageBytes = std::size_t{1} << 20U;
  static constexpr std::size_t kWindow = 2;

  explicit SideStream(const Plan& plan) : buffer(plan.beside_stream != 0 ? kMessageBytes : 0) {}

  [[nodiscard]] std::size_t window() const { return buffer.empty() ? 0 : kWindow; }

  std::vector<std::byte> buffer;
  std::size_t in_flight = 0;
  std::uint64_t delivered = 0;
};

}  // namespace tern::perf
