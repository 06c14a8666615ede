#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "mempool/object_pool.hpp"
#include "proto/messaging/handlers.hpp"
#include "proto/messaging/intake.hpp"
#include "proto/messaging/region.hpp"

namespace tern::messaging {

/// The target's side of puts, gets and atomics. Every access is checked here.
class RemoteMemory {
 public:
  RemoteMemory(std::size_t max_regions, PeerStates& peers, Operations& operations, Stash& stash,
               Sender& sender, Intake& intake, const Handlers& handlers, Counters& counters);

  [[nodiscard]] bool is_free(Key key) const { return place_of(key) == nullptr; }
  [[nodiscard]] Key make_key(std::uint64_t secret) const;
  /// The key must be free. Nothing if `max_regions` are registered.
  std::optional<Key> add(Region region, Key key);
  /// Ends the accesses under way. False if there is no such region.
  bool remove(Key key);

  /// A put, get or atomic. False if it is malformed.
  [[nodiscard]] bool accept(PeerState& peer, const wire::Message& message);

 private:
  static constexpr unsigned kIndexBits = 16;

  [[nodiscard]] Region*& place_of(Key key) const {
    return by_index_[static_cast<std::uint64_t>(key) % (1U << kIndexBits)];
  }
  [[nodiscard]] Region* find(Key key) const;
  /// Returns the region, or refuses the message and returns null.
  Region* admit(PeerState& peer, const wire::Message& message, bool Rights::* right,
                std::uint64_t length);
  Operation* start_access(PeerState& peer, OperationKind kind, Region& region);
  bool accept_put(PeerState& peer, const wire::Message& message);
  bool accept_get(PeerState& peer, const wire::Message& message);
  bool accept_atomic(PeerState& peer, const wire::Message& message);

  PeerStates& peers_;
  Operations& operations_;
  Stash& stash_;
  Sender& sender_;
  Intake& intake_;
  const Handlers& handlers_;
  Counters& counters_;
  std::size_t max_regions_;
  mem::ObjectPool<Region> pool_;
  mem::ZeroedArray<Region*> by_index_;
};

}  // namespace tern::messaging
