#include "soak/child.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <system_error>
#include <tuple>

namespace tern::soak {
namespace {

// No exception may unwind into the copy of the parent's stack.
[[noreturn]] void live(pid_t parent, const std::function<void()>& body) noexcept {
  // The parent may have died before the request was made.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) {
    _exit(1);
  }
  std::ignore = std::signal(SIGINT, SIG_IGN);
  std::ignore = std::signal(SIGTERM, SIG_IGN);
  body();
  _exit(0);
}

pid_t spawn(const std::function<void()>& body) {
  // An inherited SIG_IGN would throw the exit status away.
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t id = fork();
  if (id < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  if (id == 0) {
    live(parent, body);
  }
  return id;
}

}  // namespace

Child::Child(const std::function<void()>& body) : id_(spawn(body)) {}

Child::~Child() {
  signal(SIGKILL);
  while (!status_ && waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Child::signal(int number) const {
  // Once it has been reaped, the id may be another process's.
  if (!status_) {
    kill(id_, number);
  }
}

std::optional<int> Child::status() {
  if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) {
    status_ = status;
  }
  return status_;
}

std::uint64_t Child::resident_bytes() const {
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", id_)) >> mapped >> resident;
  return resident * static_cast<std::uint64_t>(getpagesize());
}

}  // namespace tern::soak
