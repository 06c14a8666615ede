// What the provider offers, and fi_getinfo.
#pragma once

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>

namespace tern::fabric {

inline constexpr const char* kName = "tern";
inline constexpr std::size_t kMostVectors = 4;
inline constexpr std::size_t kLongestMessage = std::size_t{1} << 47U;
inline constexpr std::size_t kLongestErrorText = 256;

/// Marks an untagged message. An endpoint without FI_MSG has this bit for its tags too.
inline constexpr std::uint64_t kUntagged = std::uint64_t{1} << 63U;

inline constexpr std::uint64_t kLevels =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints_given, fi_info** result) noexcept;

}  // namespace tern::fabric
