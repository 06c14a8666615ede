#include "diag/signals.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <tuple>

namespace tern::diag {
namespace {

int signal_input = -1;

}  // namespace

void hold_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signal_input = signalfd(-1, &signals, SFD_CLOEXEC);
  if (signal_input < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  }
}

bool pause_for(Seconds time, int input) {
  std::ignore = std::fflush(stdout);
  std::array watched{pollfd{signal_input, POLLIN, 0}, pollfd{input, POLLIN, 0}};
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(time, Seconds(0)));
  poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
  if (signalfd_siginfo signal{};
      watched[0].revents != 0 && read(signal_input, &signal, sizeof signal) > 0) {
    throw Interrupted(signal.ssi_signo == SIGTERM);
  }
  return watched[1].revents != 0;
}

RawKeys::RawKeys() {
  tcgetattr(STDIN_FILENO, &before_);
  termios raw = before_;
  raw.c_lflag &= ~tcflag_t{ICANON | ECHO | ISIG};
  raw.c_cc[VMIN] = 1;
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

RawKeys::~RawKeys() {
  tcsetattr(STDIN_FILENO, TCSANOW, &before_);
}

}  // namespace tern::diag
