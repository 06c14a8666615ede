// A payload's size and bytes follow from one number, which is all that its receiver needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace tern::soak {

inline constexpr std::size_t kLargestPayload = 1'300'000;

/// Shared, so that whatever waits for an operation can own it.
using Buffer = std::shared_ptr<std::vector<std::byte>>;

inline Buffer make_buffer(std::size_t size) {
  return std::make_shared<std::vector<std::byte>>(size);
}

/// Spreads the bits of both.
std::uint64_t mix(std::uint64_t first, std::uint64_t second);

/// Mostly small, and from 0 to kLargestPayload.
std::size_t payload_size(std::uint64_t number);
/// After `headroom` bytes.
Buffer make_payload(std::uint64_t number, std::size_t headroom = 0);
bool is_payload(std::span<const std::byte> bytes, std::uint64_t number);

}  // namespace tern::soak
