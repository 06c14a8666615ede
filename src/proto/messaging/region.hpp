#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/data.hpp>
#include <tern/services.hpp>

namespace tern::messaging {

/// Memory that the application has opened to its peers.
struct Region {
  Key key{};
  std::byte* start = nullptr;
  std::uint64_t size = 0;
  /// Null for ordinary memory.
  const Copier* copier = nullptr;
  /// Operations that are reading or writing it.
  std::uint32_t users = 0;
  Rights rights;
};

}  // namespace tern::messaging
