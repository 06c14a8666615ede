#include "lcore/baton.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include <tern/status.hpp>

namespace tern::lcore {
namespace {

bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

}  // namespace

Baton::Baton() {
  if (!membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
    throw Error(Status::system_error,
                "cannot use membarrier(2): Tern needs Linux 5.0 or later, and a seccomp profile "
                "that allows the call");
  }
}

void Baton::lock() {
  mutex_.lock();
  if (revoked_.load(std::memory_order_relaxed)) {
    return;
  }
  revoked_.store(true, std::memory_order_relaxed);
  membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  while (running_.load(std::memory_order_acquire)) {
    std::this_thread::yield();
  }
}

[[gnu::noinline]] bool Baton::take_back() {
  running_.store(false, std::memory_order_release);
  waiting_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  waiting_.fetch_sub(1, std::memory_order_relaxed);
  if (shared_) {
    return true;
  }
  running_.store(true, std::memory_order_relaxed);
  revoked_.store(false, std::memory_order_relaxed);
  mutex_.unlock();
  return false;
}

}  // namespace tern::lcore
