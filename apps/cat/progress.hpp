#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>

#include "common/tool.hpp"

namespace tern::apps {

/// A line on stderr that counts bytes, if stderr is a terminal.
class Progress {
 public:
  Progress() = default;
  ~Progress() {
    if (shown_) {
      tell("\n");
    }
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void add(std::uint64_t bytes) {
    bytes_ += bytes;
    if (on_terminal_ && Clock::now() >= next_update_) {
      show();
    }
  }

  void show() {
    if (!on_terminal_) {
      return;
    }
    const Clock::time_point now = Clock::now();
    const double mebibytes = static_cast<double>(bytes_) / (1U << 20U);
    const std::chrono::duration<double> elapsed = now - start_;
    tell(fmt::format("\r{:.1f} MiB in {:.1f} s, {:.1f} MiB/s\x1b[K", mebibytes, elapsed.count(),
                     mebibytes / elapsed.count()));
    next_update_ = now + kInterval;
    shown_ = true;
  }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{200};

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  std::uint64_t bytes_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_update_ = start_ + kInterval;
};

}  // namespace tern::apps
