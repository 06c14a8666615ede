#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

namespace tern::apps {

/// Looks out for SIGINT and SIGTERM, and keeps time, so that a busy loop need do neither. A second
/// signal ends the process. Make it before any other thread.
class Watch {
 public:
  Watch();
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// True once after a signal, and five times a second.
  [[nodiscard]] bool take_tick() {
    return ticked_.load(std::memory_order_relaxed) && ticked_.exchange(false);
  }
  [[nodiscard]] bool is_interrupted() const { return interruption_.stop_requested(); }
  [[nodiscard]] std::stop_token interruption() const { return interruption_.get_token(); }

 private:
  void run(const std::stop_token& ending);

  std::atomic<bool> ticked_{false};
  std::stop_source interruption_;
  std::jthread thread_;
};

}  // namespace tern::apps
