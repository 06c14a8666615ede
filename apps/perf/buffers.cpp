#include "perf/buffers.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tern::perf {
namespace {

constexpr std::size_t kSharedBytes = std::size_t{1} << 20U;
constexpr std::size_t kCacheLine = 64;

// Calls `visit(offset, word, size)` for each word of the pattern, until it returns false.
template <class Visit>
bool for_each_word(std::size_t size, std::uint64_t number, Visit visit) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::uint64_t word = std::rotl((number + 1) * kOdd, 29);
  std::size_t at = 0;
  for (; at + sizeof word <= size; at += sizeof word, word += kOdd) {
    if (!visit(at, word, sizeof word)) {
      return false;
    }
  }
  return at == size || visit(at, word, size - at);
}

std::size_t mask_for(const Plan& plan, std::size_t stride, std::size_t places) {
  const auto within = [&](std::size_t bytes, std::size_t least) {
    return std::bit_floor(std::max(bytes / std::max<std::size_t>(stride, 1), least)) - 1;
  };
  if (plan.is_cold()) {
    return within(std::size_t{1} << plan.cold_bits, 2);
  }
  return plan.verify != 0 || stride * places <= kSharedBytes ? SIZE_MAX : within(kSharedBytes, 1);
}

}  // namespace

Buffers::Buffers(const Plan& plan, std::size_t size, std::size_t places)
    : size_(size),
      stride_(plan.is_cold() ? (size + kCacheLine - 1) / kCacheLine * kCacheLine : size),
      mask_(mask_for(plan, stride_, places)),
      is_cold_(plan.is_cold()),
      places_(places),
      bytes_(stride_ * ((is_cold_ ? mask_ : std::min(mask_, places - 1)) + 1)) {}

void write_pattern(std::span<std::byte> buffer, std::uint64_t number) {
  for_each_word(buffer.size(), number, [&](std::size_t at, std::uint64_t word, std::size_t size) {
    std::memcpy(&buffer[at], &word, size);
    return true;
  });
}

bool has_pattern(std::span<const std::byte> buffer, std::uint64_t number) {
  return for_each_word(buffer.size(), number,
                       [&](std::size_t at, std::uint64_t word, std::size_t size) {
                         return std::memcmp(&buffer[at], &word, size) == 0;
                       });
}

}  // namespace tern::perf
