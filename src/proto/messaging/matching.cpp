#include "proto/messaging/matching.hpp"

namespace tern::messaging {
namespace {

Operation* earlier(Operation* a, Operation* b) {
  return a == nullptr || (b != nullptr && b->serial < a->serial) ? b : a;
}

MatchKey key_of(const StoredRecord& message) {
  return {message.tag(), message.slot};
}

}  // namespace

[[gnu::noinline]] Operation* PostedReceives::take(MatchKey message) {
  if (Operation* found = unindex(search_index(message))) {
    return found;
  }
  while (Operation* receive = recent_.pop_front()) {
    if (Pattern::of(*receive).matches(message)) {
      return receive;
    }
    add_passed(*receive);
  }
  return nullptr;
}

Operation* PostedReceives::search_index(MatchKey message) const {
  Operation* best = may_have_passed(message.tag)
                        ? earlier(exact_.front(message), exact_.front({message.tag, kAnySlot}))
                        : nullptr;
  for (Operation* masked = masked_.front(); masked != nullptr && earlier(best, masked) == masked;
       masked = masked_.after(*masked)) {
    if (Pattern::of(*masked).matches(message)) {
      return masked;
    }
  }
  return best;
}

void PostedReceives::add_passed(Operation& receive) {
  const MatchKey key = Pattern::of(receive).key;
  receive.stage = Operation::Stage::indexed;
  receive.serial = next_serial_++;
  unsorted_.push_back(receive);
  if (receive.detail == kExactTag) {
    exact_.push_back(key, receive);
    ++filter_[filter_slot(key.tag)];
  } else {
    masked_.push_back(receive);
  }
}

Operation* PostedReceives::unindex(Operation* receive) {
  if (receive == nullptr) {
    return nullptr;
  }
  const MatchKey key = Pattern::of(*receive).key;
  if (receive->stage == Operation::Stage::indexed) [[likely]] {
    PeerOperations::remove(*receive);
  } else {
    by_source_.remove({0, key.source}, *receive);
  }
  if (receive->detail == kExactTag) {
    exact_.remove(key, *receive);
    --filter_[filter_slot(key.tag)];
  } else {
    OperationQueue::remove(*receive);
  }
  return receive;
}

void PostedReceives::remove(Operation& receive) {
  if (receive.stage != Operation::Stage::queued) {
    unindex(&receive);
  } else {
    OperationQueue::remove(receive);
  }
}

Operation* PostedReceives::take_naming(transport::Slot source) {
  while (Operation* receive = recent_.pop_front()) {
    add_passed(*receive);
  }
  while (Operation* receive = unsorted_.pop_front()) {
    receive->stage = Operation::Stage::indexed_by_source;
    by_source_.push_back({0, slot_of(receive->peer)}, *receive);
  }
  return unindex(by_source_.front({0, source}));
}

[[gnu::noinline]] StoredRecord* UnexpectedMessages::find(const Pattern& pattern) {
  if (StoredRecord* found = search_index(pattern)) {
    return found;
  }
  StoredRecord* message = recent_.front();
  for (; message != nullptr && !pattern.matches(key_of(*message)); message = recent_.front()) {
    mem::List<StoredRecord>::remove(*message);
    indexed_.push_back(*message);
    by_tag_.push_back({message->tag(), kAnySlot}, *message);
    by_source_.push_back(key_of(*message), *message);
  }
  return message;
}

void UnexpectedMessages::remove(StoredRecord& message) {
  mem::List<StoredRecord>::remove(message);
  if (mem::List<StoredRecord, ByTag>::is_linked(message)) {
    by_tag_.remove({message.tag(), kAnySlot}, message);
    by_source_.remove(key_of(message), message);
  }
}

StoredRecord* UnexpectedMessages::search_index(const Pattern& pattern) const {
  StoredRecord* message = indexed_.front();
  if (message != nullptr && pattern.mask == kExactTag) {
    return pattern.key.source == kAnySlot ? by_tag_.front(pattern.key)
                                          : by_source_.front(pattern.key);
  }
  while (message != nullptr && !pattern.matches(key_of(*message))) {
    message = indexed_.after(*message);
  }
  return message;
}

}  // namespace tern::messaging
