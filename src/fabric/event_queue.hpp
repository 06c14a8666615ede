#pragma once

#include <rdma/fi_eq.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "fabric/object.hpp"

namespace tern::fabric {

/// Reliable datagrams have no events, so this holds only what the application writes.
class EventQueue final : public Object<EventQueue, fid_eq> {
 public:
  EventQueue(const fi_eq_attr& attributes, Lock& lock, void* context);
  ~EventQueue();

  int control(int command, void* argument) const;

 private:
  struct Event {
    std::uint32_t kind;
    std::vector<std::byte> bytes;
  };

  ssize_t read(std::uint32_t* kind, void* out, std::size_t room, std::uint64_t flags);
  ssize_t wait(std::uint32_t* kind, void* out, std::size_t room, int timeout, std::uint64_t flags);
  ssize_t write(std::uint32_t kind, const void* bytes, std::size_t size, std::uint64_t flags);

  std::deque<Event> events_;
  /// Counts the events, with FI_WAIT_FD.
  int descriptor_ = -1;
};

}  // namespace tern::fabric
