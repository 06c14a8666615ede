#include "fabric/event_queue.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "fabric/waiting.hpp"

namespace tern::fabric {

EventQueue::EventQueue(const fi_eq_attr& attributes, Lock& lock, void* context)
    : Object(FI_CLASS_EQ, context, lock) {
  static fi_ops_eq table{
      sizeof table,
      kCall<&EventQueue::read>,
      [](fid_eq*, fi_eq_err_entry*, std::uint64_t) -> ssize_t { return -FI_EAGAIN; },
      kCall<&EventQueue::write>,
      kCall<&EventQueue::wait>,
      [](fid_eq*, int error, const void*, char*, std::size_t) { return fi_strerror(error); }};
  ops = &table;
  if (attributes.wait_obj == FI_WAIT_FD) {
    descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    require(descriptor_ >= 0, errno);
  } else {
    require_no_wait_object(attributes.wait_obj);
  }
}

EventQueue::~EventQueue() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

int EventQueue::control(int command, void* argument) const {
  require(command == FI_GETWAIT && descriptor_ >= 0, FI_ENOSYS);
  *static_cast<int*>(argument) = descriptor_;
  return 0;
}

ssize_t EventQueue::read(std::uint32_t* kind, void* out, std::size_t room, std::uint64_t flags) {
  if (events_.empty()) {
    return -FI_EAGAIN;
  }
  const Event& event = events_.front();
  const auto size = std::ssize(event.bytes);
  require(event.bytes.size() <= room, FI_ETOOSMALL);
  *kind = event.kind;
  std::ranges::copy(event.bytes, static_cast<std::byte*>(out));
  if ((flags & FI_PEEK) == 0) {
    events_.pop_front();
    if (eventfd_t one = 0; descriptor_ >= 0) {
      eventfd_read(descriptor_, &one);
    }
  }
  return size;
}

ssize_t EventQueue::wait(std::uint32_t* kind, void* out, std::size_t room, int timeout,
                         std::uint64_t flags) {
  wait_until(lock(), timeout, [&] { return !events_.empty(); });
  return read(kind, out, room, flags);
}

ssize_t EventQueue::write(std::uint32_t kind, const void* bytes, std::size_t size,
                          std::uint64_t /*flags*/) {
  const auto* start = static_cast<const std::byte*>(bytes);
  events_.push_back({kind, {start, start + size}});
  if (descriptor_ >= 0) {
    eventfd_write(descriptor_, 1);
  }
  return static_cast<ssize_t>(size);
}

}  // namespace tern::fabric
