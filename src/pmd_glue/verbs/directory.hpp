#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "pmd_glue/lookup_table.hpp"
#include "pmd_glue/verbs/device.hpp"

namespace tern::link::verbs {

struct QueuePairNumbers {
  std::uint32_t data = 0;
  std::uint32_t control = 0;
};

/// Where a worker is on the fabric.
struct Destination {
  /// Shared with the sends that use it.
  std::shared_ptr<ibv_ah> handle;
  QueuePairNumbers numbers;
  std::uint32_t qkey = 0;
};

/// Turns IP addresses and ports into Destinations, and answers others who do, through librdmacm.
///
/// A restarted peer has new queue pairs, so it is looked up again when a frame comes from another,
/// or when it has stopped answering.
class Directory {
 public:
  /// Throws Error.
  Directory(const Device& device, std::uint8_t dscp, std::size_t capacity);

  /// As Queue::bind() and unbind().
  std::uint16_t listen(std::uint16_t port);
  void stop_listening(std::uint16_t port) { listeners_.erase(port); }

  /// Null until it is known, and valid until the next call.
  const Destination* find(const Address& address, bool expects_answer, Time now);
  [[nodiscard]] bool knows(const Address& address) {
    const Entry* entry = entries_.find(address);
    return entry != nullptr && entry->destination.handle;
  }
  void note_heard(const Address& address, std::uint32_t queue_pair);

  /// Handles librdmacm's events now and then, since that takes a system call.
  void poll(QueuePairNumbers own, Time now) {
    if (now >= next_poll_) {
      handle_events(own, now);
    }
  }

 private:
  struct Entry {
    Destination destination;
    CmId lookup;
    Time next_lookup{};
    Time unanswered_since = kNever;
  };

  void start_lookup(const Address& address, Entry& entry, Time now);
  void handle_events(QueuePairNumbers own, Time now);
  bool advance(const rdma_cm_event& event, Entry& entry) const;

  const Device& device_;
  std::uint8_t dscp_;
  EventChannel channel_;
  Time next_poll_{};
  Time hurry_until_{};
  std::map<std::uint16_t, CmId> listeners_;
  LookupTable<Address, Entry> entries_;
  Address recent_address_;
  Entry* recent_ = nullptr;
};

}  // namespace tern::link::verbs
