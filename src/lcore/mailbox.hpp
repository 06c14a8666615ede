#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "lcore/access.hpp"
#include "lcore/ring.hpp"
#include "mempool/object_pool.hpp"

namespace tern::lcore {

/// Dedicated mode: a ring of commands from a worker to its engine, and one of completions back.
/// The Access calls belong to the worker's thread, and the others to whoever holds the engine.
class Mailbox final : public Access {
 public:
  using Word = std::uint64_t;
  static constexpr unsigned kCommandWords = 4096;
  using Scratch = std::array<Word, kCommandWords>;

  /// Throws Error.
  explicit Mailbox(messaging::Endpoint& endpoint);

  void send(std::span<const Send> burst) override;
  std::size_t inject(std::span<const Send> burst) override;
  void receive(std::span<const Receive> burst) override;
  void control(const Control& control) override;
  Polled poll(std::span<Completion> out, bool waiting) override;

  /// These two return whether there was anything to do.
  bool run_commands(Scratch& scratch);
  bool deliver_completions();

 private:
  enum class Kind : std::uint16_t { send, inject, receive, control };

  /// Followed by `count` operations, and for injects by their bytes.
  struct Header {
    Kind kind;
    std::uint16_t count;
    std::uint32_t words;
  };

  static constexpr std::size_t kMostWordsAtOnce = 512;

  template <class Operation>
  void post(Kind kind, std::span<const Operation> burst);
  std::size_t post_injects(std::span<const Send> burst);
  void push(Kind kind, std::size_t count, std::size_t bytes);
  void run(const Header& header, Word* body);

  Ring<Word> commands_;
  Ring<Completion> completions_;
  messaging::Endpoint& endpoint_;
  std::uint64_t max_injects_;

  // The worker's.
  alignas(mem::kCacheLine) std::uint64_t injects_posted_ = 0;
  std::uint64_t injects_known_done_ = 0;
  std::array<Word, 1 + kMostWordsAtOnce> outgoing_{};

  /// Injects that no longer count against `max_injects`. The worker reads it only when it must.
  alignas(mem::kCacheLine) std::atomic<std::uint64_t> injects_done_{0};

  // The engine's.
  alignas(mem::kCacheLine) std::uint64_t injects_run_ = 0;
  std::uint64_t injects_published_ = 0;
};

}  // namespace tern::lcore
