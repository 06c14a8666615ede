#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "lcore/access.hpp"
#include "mempool/object_pool.hpp"
#include "mempool/ring.hpp"

namespace tern::lcore {

/// Dedicated mode: a ring of commands from a worker to its engine, and rings of reports back.
class Mailbox final : public Access {
 public:
  using Word = std::uint64_t;

  /// The rings are on the NUMA node `socket`. Throws Error.
  Mailbox(messaging::Endpoint& endpoint, int socket);

  void send(std::span<const Send> burst) override;
  std::size_t inject(std::span<const Send> burst) override;
  void receive(std::span<const Receive> burst) override;
  Start start(const messaging::Command& command, Completion* immediate) override;
  void act(const messaging::Action& action) override;
  void take_back(std::size_t arrivals, std::span<void* const> holds) override;
  Polled poll(std::span<Completion> out, std::span<messaging::Notice> notices,
              bool waiting) override;
  bool arm() override;

  bool run_commands(Scratch& scratch) override;
  bool deliver() override;

  [[nodiscard]] mem::RingLevels rings() const override {
    return {commands_.level("commands"), completions_.level("completions"),
            notices_.level("notices")};
  }

 private:
  enum class Kind : std::uint16_t { send, inject, receive, start, act, take_back };

  /// Followed by `count` operations, and for injects and starts by the bytes that they copy. For
  /// take_back, `count` is of arrivals, and the holds follow.
  struct Header {
    Kind kind;
    std::uint16_t count;
    std::uint32_t words;
  };

  /// A command with the layouts that it points to.
  struct WholeCommand {
    messaging::Command command;
    Layout source;
    Layout target;
  };

  static constexpr std::size_t kMostWordsAtOnce = 512;

  template <class Operation>
  void post(Kind kind, std::span<const Operation> burst);
  std::size_t room_for_injects();
  std::size_t post_injects(std::span<const Send> burst);
  [[nodiscard]] std::byte* body() { return reinterpret_cast<std::byte*>(&outgoing_[1]); }
  void enqueue(Kind kind, std::size_t count, std::size_t bytes);
  void run(const Header& header, Word* body);
  void run_injects(std::span<Send> burst);
  void run_start(WholeCommand& whole);

  mem::Ring<Word> commands_;
  mem::Ring<Completion> completions_;
  mem::Ring<messaging::Notice> notices_;
  messaging::Endpoint& endpoint_;
  std::uint64_t max_injects_;

  // The worker's.
  alignas(mem::kCacheLine) std::uint64_t injects_posted_ = 0;
  std::uint64_t injects_known_done_ = 0;
  std::array<Word, 1 + kMostWordsAtOnce> outgoing_{};

  /// Injects that the engine has seen, and those that no longer count against `max_injects`. The
  /// worker reads them only when it must.
  alignas(mem::kCacheLine) std::atomic<std::uint64_t> injects_seen_{0};
  std::atomic<std::uint64_t> injects_done_{0};

  // The engine's.
  alignas(mem::kCacheLine) std::uint64_t injects_run_ = 0;
  std::uint64_t seen_published_ = 0;
  std::uint64_t done_published_ = 0;
};

}  // namespace tern::lcore
