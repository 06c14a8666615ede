#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "perf/plan.hpp"

namespace tern::perf {

/// A buffer for each place in a window. Unless messages are verified, places share buffers so that
/// the whole stays near 1 MiB, as the bare link's does.
class Buffers {
 public:
  Buffers(const Plan& plan, std::size_t size, std::size_t places);

  [[nodiscard]] std::span<std::byte> operator[](std::size_t place) {
    return {bytes_.data() + offset_of(place), size_};
  }
  [[nodiscard]] std::size_t offset_of(std::size_t place) const { return (place & mask_) * size_; }
  [[nodiscard]] std::span<std::byte> all() { return bytes_; }

 private:
  std::size_t size_;
  std::size_t mask_;
  std::vector<std::byte> bytes_;
};

/// Bytes that differ with the message's number and with their own offset.
void write_pattern(std::span<std::byte> buffer, std::uint64_t number);
bool has_pattern(std::span<const std::byte> buffer, std::uint64_t number);

}  // namespace tern::perf
