#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "lcore/access.hpp"
#include "lcore/baton.hpp"
#include "lcore/clock.hpp"
#include "lcore/engine.hpp"

namespace tern::lcore {

/// An engine with what threads need to share it: its baton, its clock and its workers' Accesses.
/// Everything but baton(), pause() and the counts that the caretaker reads needs the baton.
class Station {
 public:
  explicit Station(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {
    engine_->lend_clock(clock_);
  }

  [[nodiscard]] Baton& baton() { return baton_; }
  [[nodiscard]] Engine& engine() { return *engine_; }
  [[nodiscard]] Time now() const { return clock_.now(); }

  /// Takes the engine from its runner, with every command posted so far carried out.
  [[nodiscard]] std::unique_lock<Baton> pause();

  /// One turn of commands, protocol and completions. Returns whether there was anything to do.
  bool turn();

  /// Turns until no device is reading a buffer that it was asked to give back.
  void await_recall();

  void add(Access& access) { accesses_.push_back(&access); }
  void remove(const Access* access) { std::erase(accesses_, access); }

  struct Load {
    std::uint64_t workers;
    /// By an engine lcore or the caretaker.
    std::uint64_t turns;
    std::uint64_t busy_turns;
  };
  [[nodiscard]] Load load() const { return {accesses_.size(), turns_, busy_turns_}; }

  /// A count of inline polls, by which the caretaker sees that the application is still there.
  [[nodiscard]] std::uint64_t polls() const { return polls_.load(std::memory_order_relaxed); }
  void note_poll() { polls_.store(polls() + 1, std::memory_order_relaxed); }

  /// Inline workers that may be asleep on their descriptors, and so depend on the caretaker.
  [[nodiscard]] bool has_sleepers() const { return sleepers_.load(std::memory_order_relaxed) != 0; }
  void note_sleepers(int change) { sleepers_ += change; }

 private:
  bool run_commands(Time now);

  Baton baton_;
  Clock clock_;
  std::atomic<std::uint64_t> polls_{0};
  std::atomic<int> sleepers_{0};
  std::uint64_t turns_ = 0;
  std::uint64_t busy_turns_ = 0;
  std::unique_ptr<Engine> engine_;
  std::vector<Access*> accesses_;
  alignas(mem::kCacheLine) Access::Scratch scratch_;
};

}  // namespace tern::lcore
