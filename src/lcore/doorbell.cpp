#include "lcore/doorbell.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include "pmd_glue/system_call.hpp"

namespace tern::lcore {

Doorbell::~Doorbell() {
  if (is_open()) {
    close(descriptor_);
  }
}

int Doorbell::open() {
  if (!is_open()) {
    descriptor_ = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  }
  if (!is_open()) {
    link::throw_system_error("create an eventfd");
  }
  return descriptor_;
}

void Doorbell::arm() {
  eventfd_t rings = 0;
  eventfd_read(descriptor_, &rings);
  armed_.exchange(true, std::memory_order_acq_rel);
}

void Doorbell::ring() {
  if (const int descriptor = descriptor_; descriptor >= 0) {
    eventfd_write(descriptor, 1);
  }
}

}  // namespace tern::lcore
