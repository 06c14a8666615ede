#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/operations.hpp>

#include "lcore/doorbell.hpp"
#include "mempool/ring.hpp"
#include "proto/messaging/endpoint.hpp"

namespace tern::lcore {

/// How a worker reaches its endpoint: directly, or through rings. This is all that the two modes
/// differ in. The worker has already checked the operations and that there is room for them.
class Access {
 public:
  using Start = messaging::Endpoint::Start;

  virtual ~Access() = default;

  // For the worker's thread. These are the Endpoint's calls of the same names.

  virtual void send(std::span<const Send> burst) = 0;
  virtual std::size_t inject(std::span<const Send> burst) = 0;
  virtual void receive(std::span<const Receive> burst) = 0;
  virtual Start start(const messaging::Command& command, Completion* immediate) = 0;
  virtual void act(const messaging::Action& action) = 0;
  virtual void take_back(std::size_t arrivals, std::span<void* const> holds) = 0;
  /// Worker::push(). An engine lcore needs no telling.
  virtual void push() {}

  struct Polled {
    std::uint32_t completions = 0;
    std::uint16_t notices = 0;
    /// Whether this thread moved frames.
    bool worked = false;
  };
  /// `waiting` says that the caller has nothing else to do.
  virtual Polled poll(std::span<Completion> out, std::span<messaging::Notice> notices,
                      bool waiting) = 0;

  /// Arms the doorbell, and returns whether there is nothing to report yet. disarm() must follow.
  virtual bool arm() = 0;
  virtual void disarm() { doorbell.disarm(); }

  // For whoever has the engine, before and after each turn. They return whether they did anything.

  static constexpr unsigned kCommandWords = 4096;
  using Scratch = std::array<std::uint64_t, kCommandWords>;
  virtual bool run_commands(Scratch& /*scratch*/) { return false; }
  virtual bool deliver() = 0;

  /// Any thread may ask.
  [[nodiscard]] virtual mem::RingLevels rings() const { return {}; }

  Doorbell doorbell;
};

}  // namespace tern::lcore
