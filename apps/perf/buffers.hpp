#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "perf/plan.hpp"

namespace tern::perf {

/// A buffer for each place in a window. Unless messages are verified, places share buffers so that
/// the whole stays near 1 MiB. In a cold plan, every use gets another, far from the last.
class Buffers {
 public:
  Buffers(const Plan& plan, std::size_t size, std::size_t places);

  [[nodiscard]] std::span<std::byte> operator[](std::size_t place) {
    return {bytes_.data() + offset_of(place), size_};
  }
  [[nodiscard]] std::size_t offset_of(std::size_t place) {
    if (is_cold_) [[unlikely]] {
      place = ++uses_ * kScatter;
    }
    return (place & mask_) * stride_;
  }
  [[nodiscard]] std::size_t places() const { return places_; }
  [[nodiscard]] std::span<std::byte> all() { return bytes_; }

 private:
  // Odd, so that every buffer has its turn; and too far for a prefetcher to follow.
  static constexpr std::size_t kScatter = 0x9e3779b9;

  std::size_t size_;
  std::size_t stride_;
  std::size_t mask_;
  bool is_cold_;
  std::size_t uses_ = 0;
  std::size_t places_;
  std::vector<std::byte> bytes_;
};

/// Bytes that differ with the message's number and with their own offset.
void write_pattern(std::span<std::byte> buffer, std::uint64_t number);
bool has_pattern(std::span<const std::byte> buffer, std::uint64_t number);

}  // namespace tern::perf
