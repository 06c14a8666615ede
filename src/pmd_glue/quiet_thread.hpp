#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace tern::link {

/// Starts a thread on which the application's signals never land.
template <class Body>
std::thread start_quiet_thread(const char* name, Body body) {
  struct Mask {
    Mask() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Mask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const inherited;
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace tern::link
