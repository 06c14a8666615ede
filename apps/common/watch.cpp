#include "common/watch.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "common/tool.hpp"

namespace tern::apps {
namespace {

constexpr timespec kTick{.tv_sec = 0, .tv_nsec = 200'000'000};
constexpr int kTicksToHint = 5;
constexpr int kKilledBySignal = 128;

sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

Watch::Watch() {
  const sigset_t signals = watched_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = std::jthread([this](const std::stop_token& ending) { run(ending); });
}

Watch::~Watch() {
  thread_.request_stop();
  pthread_kill(thread_.native_handle(), SIGINT);
}

void Watch::run(const std::stop_token& ending) {
  const sigset_t signals = watched_signals();
  int ticks_since = 0;
  for (int signal = 0; !ending.stop_requested(); signal = sigtimedwait(&signals, nullptr, &kTick)) {
    if (signal > 0 && !interruption_.request_stop()) {
      _exit(kKilledBySignal + signal);
    }
    ticks_since += is_interrupted() ? 1 : 0;
    if (ticks_since == kTicksToHint) {
      tell("\nwaiting for the peer; interrupt again to give up\n");
    }
    ticked_ = true;
  }
}

}  // namespace tern::apps
