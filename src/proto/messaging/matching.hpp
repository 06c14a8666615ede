// Tag matching by MPI's rules: the earliest entry that fits wins.
//
// Both queues index lazily. New entries wait in a plain list, and one moves into the hash index
// only when a search has had to pass it. Traffic that matches in order never hashes, and any other
// pattern of exact tags costs a constant amount per entry.
#pragma once

#include <cstddef>
#include <cstdint>

#include "proto/messaging/keyed_queues.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/record_store.hpp"

namespace tern::messaging {

/// What a receive asks for.
struct Pattern {
  MatchKey key;
  Tag mask = kExactTag;

  static Pattern of(Peer from, Tag tag, Tag mask) {
    return {{tag, from == kAnyPeer ? kAnySlot : from.slot}, mask};
  }
  static Pattern of(const Operation& receive) {
    return of(receive.peer, receive.tag, receive.mask);
  }

  [[nodiscard]] bool matches(MatchKey message) const {
    return ((key.tag ^ message.tag) & mask) == 0 &&
           (key.source == kAnySlot || key.source == message.source);
  }
};

class PostedReceives {
 public:
  PostedReceives(std::size_t capacity, std::uint64_t seed) : exact_(capacity, seed) {}

  void add(Operation& receive) { recent_.push_back(receive); }

  /// Removes and returns the receive for a message, or null.
  Operation* take(MatchKey message) {
    Operation* first = recent_.front();
    if (indexed_.empty() && first != nullptr && Pattern::of(*first).matches(message)) [[likely]] {
      OperationQueue::remove(*first);
      return first;
    }
    return search(message);
  }

  void remove(Operation& receive);

  /// Removes and returns some receive, or null. Directed ones must have been removed already.
  Operation* take_any();

 private:
  // Lets take_any() find the receives that are only in the hash index.
  struct Indexed {
    [[nodiscard]] bool empty() const { return count == 0; }
    std::size_t count = 0;
    PeerOperations undirected;
  };

  Operation* search(MatchKey message);
  [[nodiscard]] Operation* search_index(MatchKey message) const;

  OperationQueue recent_;
  Indexed indexed_;
  OperationQueue masked_;
  KeyedQueues<Operation, void> exact_;
};

class UnexpectedMessages {
 public:
  UnexpectedMessages(std::size_t capacity, std::uint64_t seed)
      : by_tag_(capacity, seed), by_source_(capacity, seed) {}

  /// `first` is the first record of a message.
  void add(StoredRecord& first) { recent_.push_back(first); }

  /// Removes and returns the message for a receive, or null.
  StoredRecord* take(const Pattern& pattern) {
    return recent_.empty() && indexed_.empty() ? nullptr : search(pattern);
  }

 private:
  StoredRecord* search(const Pattern& pattern);
  [[nodiscard]] StoredRecord* search_index(const Pattern& pattern) const;

  mem::List<StoredRecord> recent_;
  mem::List<StoredRecord> indexed_;
  KeyedQueues<StoredRecord, ByTag> by_tag_;
  KeyedQueues<StoredRecord, BySource> by_source_;
};

}  // namespace tern::messaging
