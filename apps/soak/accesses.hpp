// The lanes of remote memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "soak/lane.hpp"
#include "soak/payload.hpp"

namespace tern::soak {

/// A process's region has one of these for each process.
struct Area {
  std::uint64_t counter;
  std::array<std::byte, kLargestPayload> bytes;
};

/// Puts a payload in one round, and gets it back in the next.
class PutGetLane final : public Lane {
 public:
  explicit PutGetLane(Contact& contact) : Lane(contact, "a put or get") {}

 private:
  void start_round() override;

  std::uint64_t number_ = 0;
  /// Names the region that holds the payload, once it does.
  Key written_{};
};

/// Adds to a counter, and checks that each addition happens once, or at most once if it failed.
class AtomicLane final : public Lane {
 public:
  explicit AtomicLane(Contact& contact) : Lane(contact, "an atomic") {}

 private:
  void start_round() override;

  Key key_{};
  std::optional<std::uint64_t> least_;
  std::uint64_t in_doubt_ = 0;
};

}  // namespace tern::soak
