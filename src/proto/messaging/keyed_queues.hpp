#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "mempool/object_pool.hpp"
#include "mempool/region.hpp"
#include "proto/transport/host.hpp"

namespace tern::messaging {

using transport::slot_of;

inline constexpr transport::Slot kAnySlot = slot_of(kAnyPeer);

/// A multiplier that spreads bits well.
inline constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

struct MatchKey {
  Tag tag = 0;
  transport::Slot source = kAnySlot;

  bool operator==(const MatchKey&) const = default;
};

/// A first-in, first-out queue for each key. A long queue does not slow the other keys.
template <class T, class Role>
class KeyedQueues {
 public:
  /// Holds up to `capacity` objects. Peers choose tags, so `seed` must be one they cannot guess.
  KeyedQueues(std::size_t capacity, std::uint64_t seed)
      : queues_(capacity), buckets_(std::bit_ceil((capacity / 2) + 1)), seed_(seed) {}

  [[nodiscard]] T* front(MatchKey key) const {
    const Queue* queue = link_to(key);
    return queue != nullptr ? queue->items.front() : nullptr;
  }

  void push_back(MatchKey key, T& object) {
    Queue*& queue = link_to(key);
    if (queue == nullptr) {
      queue = queues_.make(key);
    }
    queue->items.push_back(object);
  }

  void remove(MatchKey key, T& object) {
    mem::List<T, Role>::remove(object);
    Queue*& link = link_to(key);
    if (Queue* queue = link; queue->items.empty()) {
      link = queue->next;
      queues_.free(queue);
    }
  }

 private:
  struct Queue {
    explicit Queue(MatchKey of_key) : key(of_key) {}

    MatchKey key;
    Queue* next = nullptr;
    mem::List<T, Role> items;
  };

  // The pointer to the key's queue, or the null one where it would go.
  [[nodiscard]] Queue*& link_to(MatchKey key) const {
    const std::uint64_t hash = fold(fold(key.tag ^ seed_, kGoldenRatio) ^ key.source, seed_ | 1U);
    Queue** link = &buckets_[hash & (buckets_.size() - 1)];
    while (*link != nullptr && (*link)->key != key) {
      link = &(*link)->next;
    }
    return *link;
  }

  static std::uint64_t fold(std::uint64_t a, std::uint64_t b) {
    const __uint128_t product = static_cast<__uint128_t>(a) * b;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  }

  mem::ObjectPool<Queue> queues_;
  mem::ZeroedArray<Queue*> buckets_;
  std::uint64_t seed_;
};

}  // namespace tern::messaging
