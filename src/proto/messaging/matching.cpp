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

Operation* PostedReceives::search(MatchKey message) {
  if (Operation* found = search_index(message)) {
    remove(*found);
    return found;
  }
  while (Operation* receive = recent_.pop_front()) {
    const Pattern pattern = Pattern::of(*receive);
    if (pattern.matches(message)) {
      return receive;
    }
    receive->stage = Operation::Stage::indexed;
    ++indexed_.count;
    if (receive->peer == kAnyPeer) {
      indexed_.undirected.push_back(*receive);
    }
    if (pattern.mask == kExactTag) {
      exact_.push_back(pattern.key, *receive);
    } else {
      masked_.push_back(*receive);
    }
  }
  return nullptr;
}

Operation* PostedReceives::search_index(MatchKey message) const {
  if (indexed_.empty()) {
    return nullptr;
  }
  Operation* best = earlier(exact_.front(message), exact_.front({message.tag, kAnySlot}));
  for (Operation* masked = masked_.front(); masked != nullptr && earlier(best, masked) == masked;
       masked = masked_.after(*masked)) {
    if (Pattern::of(*masked).matches(message)) {
      return masked;
    }
  }
  return best;
}

void PostedReceives::remove(Operation& receive) {
  const bool indexed = receive.stage == Operation::Stage::indexed;
  if (indexed && receive.mask == kExactTag) {
    exact_.remove(Pattern::of(receive).key, receive);
  } else {
    OperationQueue::remove(receive);
  }
  if (indexed) {
    receive.stage = Operation::Stage::queued;
    --indexed_.count;
    if (receive.peer == kAnyPeer) {
      PeerOperations::remove(receive);
    }
  }
}

Operation* PostedReceives::take_any() {
  Operation* receive = indexed_.empty() ? recent_.front() : indexed_.undirected.front();
  if (receive != nullptr) {
    remove(*receive);
  }
  return receive;
}

StoredRecord* UnexpectedMessages::search(const Pattern& pattern) {
  if (StoredRecord* found = search_index(pattern)) {
    mem::List<StoredRecord>::remove(*found);
    by_tag_.remove({found->tag(), kAnySlot}, *found);
    by_source_.remove(key_of(*found), *found);
    return found;
  }
  while (StoredRecord* message = recent_.pop_front()) {
    if (pattern.matches(key_of(*message))) {
      return message;
    }
    indexed_.push_back(*message);
    by_tag_.push_back({message->tag(), kAnySlot}, *message);
    by_source_.push_back(key_of(*message), *message);
  }
  return nullptr;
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
