#pragma once

#include <termios.h>

#include <chrono>
#include <stdexcept>

namespace tern::diag {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Interrupted : std::runtime_error {
  explicit Interrupted(bool is_final) : std::runtime_error("interrupted"), ends_all(is_final) {}

  /// SIGTERM, rather than Ctrl-C.
  bool ends_all;
};

/// Makes SIGINT and SIGTERM wait for the calls below. Call it before there is another thread.
void hold_signals();

/// Returns true as soon as `input` can be read, if it is not -1. Throws Interrupted.
bool pause_for(Seconds time, int input = -1);

/// While this exists, the terminal on stdin passes each key on at once, Ctrl-C too, with no echo.
class RawKeys {
 public:
  RawKeys();
  ~RawKeys();
  RawKeys(const RawKeys&) = delete;
  RawKeys& operator=(const RawKeys&) = delete;

 private:
  termios before_{};
};

}  // namespace tern::diag
