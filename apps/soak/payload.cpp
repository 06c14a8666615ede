#include "soak/payload.hpp"

#include "perf/buffers.hpp"

namespace tern::soak {

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  std::uint64_t word = first + ((second + 1) * 0x9e3779b97f4a7c15);
  word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27U)) * 0x94d049bb133111eb;
  return word ^ (word >> 31U);
}

std::size_t payload_size(std::uint64_t number) {
  // Up to a share of a frame, a few frames, twice the default eager limit, and the largest.
  const std::uint64_t share = mix(number, 0) % 100;
  const std::size_t small = share < 60 ? 64 : 4000;
  const std::size_t large = share < 99 ? 64U << 10U : kLargestPayload;
  return mix(number, 1) % ((share < 90 ? small : large) + 1);
}

Buffer make_payload(std::uint64_t number, std::size_t headroom) {
  Buffer buffer = make_buffer(headroom + payload_size(number));
  perf::write_pattern(std::span(*buffer).subspan(headroom), number);
  return buffer;
}

bool is_payload(std::span<const std::byte> bytes, std::uint64_t number) {
  return bytes.size() == payload_size(number) && perf::has_pattern(bytes, number);
}

}  // namespace tern::soak
