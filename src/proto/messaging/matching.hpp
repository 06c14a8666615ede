// Tag matching by MPI's rules: the earliest entry that fits wins.
//
// Both queues index lazily. New entries wait in a plain list, and one moves into the hash index
// only when a search has had to pass it. Traffic that matches in order never hashes, and any other
// pattern of exact tags costs a constant amount per entry.
#pragma once

#include <array>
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

  static Pattern of(Peer from, Tag tag, Tag mask) { return {{tag, slot_of(from)}, mask}; }
  static Pattern of(const Operation& receive) {
    return of(receive.peer, receive.tag, receive.detail);
  }

  [[nodiscard]] bool matches(MatchKey message) const {
    return ((key.tag ^ message.tag) & mask) == 0 &&
           (key.source == kAnySlot || key.source == message.source);
  }
};

class PostedReceives {
 public:
  PostedReceives(std::size_t capacity, std::uint64_t seed)
      : exact_(capacity, seed), by_source_(capacity, seed) {}

  void add(Operation& receive) { recent_.push_back(receive); }
  /// One that a search has passed, after all the others.
  void add_passed(Operation& receive);

  /// Removes and returns the receive for a message, or null.
  Operation* take(MatchKey message);

  /// Whether a message with this tag could belong to a receive that a search has passed.
  [[nodiscard]] bool may_have_passed(Tag tag) const { return filter_[filter_slot(tag)] != 0; }
  [[nodiscard]] bool has_passed_any_masked() const { return !masked_.empty(); }
  /// The earliest receive that none has passed, or null.
  [[nodiscard]] Operation* next_in_order() const { return recent_.front(); }

  void remove(Operation& receive);

  /// Removes and returns a receive that names `source`, which may be kAnySlot; null if none does.
  Operation* take_naming(transport::Slot source);

 private:
  static constexpr unsigned kFilterBits = 8;

  // A few receives that wait for rare tags, as for control messages, then cost the others nothing.
  [[nodiscard]] static std::size_t filter_slot(Tag tag) {
    return tag * kGoldenRatio >> (64 - kFilterBits);
  }

  [[nodiscard]] Operation* search_index(MatchKey message) const;
  Operation* unindex(Operation* receive);

  OperationQueue recent_;
  OperationQueue masked_;
  std::uint64_t next_serial_ = 0;
  KeyedQueues<Operation, void> exact_;
  /// Every indexed receive is in one of these. Only a connection's end needs them by source.
  PeerOperations unsorted_;
  KeyedQueues<Operation, ByPeer> by_source_;
  /// How many receives `exact_` has for each group of tags.
  std::array<std::uint32_t, 1U << kFilterBits> filter_{};
};

class UnexpectedMessages {
 public:
  UnexpectedMessages(std::size_t capacity, std::uint64_t seed)
      : by_tag_(capacity, seed), by_source_(capacity, seed) {}

  /// `first` is the first record of a message.
  void add(StoredRecord& first) { recent_.push_back(first); }

  /// The message for a receive, or null.
  StoredRecord* find(const Pattern& pattern);
  void remove(StoredRecord& message);

  [[nodiscard]] bool empty() const { return recent_.empty() && indexed_.empty(); }

 private:
  [[nodiscard]] StoredRecord* search_index(const Pattern& pattern) const;

  mem::List<StoredRecord> recent_;
  mem::List<StoredRecord> indexed_;
  KeyedQueues<StoredRecord, ByTag> by_tag_;
  KeyedQueues<StoredRecord, BySource> by_source_;
};

}  // namespace tern::messaging
