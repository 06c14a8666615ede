#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/operations.hpp>

#include "proto/messaging/endpoint.hpp"

namespace tern::lcore {

/// A flush or a close.
struct Control {
  Peer peer{};
  std::uint64_t user = 0;
  OperationKind kind = OperationKind::flush;
  CloseMode mode = CloseMode::drain;

  void apply(messaging::Endpoint& endpoint) const {
    if (kind == OperationKind::flush) {
      endpoint.flush(peer, user);
    } else {
      endpoint.close(peer, mode, user);
    }
  }
};

/// How a worker reaches its endpoint: directly, or through rings. This is all that the two modes
/// differ in. The worker has already checked the operations and that there is room for them.
class Access {
 public:
  virtual ~Access() = default;

  virtual void send(std::span<const Send> burst) = 0;
  /// Returns how many were taken.
  virtual std::size_t inject(std::span<const Send> burst) = 0;
  virtual void receive(std::span<const Receive> burst) = 0;
  virtual void control(const Control& control) = 0;

  struct Polled {
    std::size_t completions = 0;
    /// Whether this thread moved frames.
    bool worked = false;
  };
  /// `waiting` says that the caller has nothing else to do.
  virtual Polled poll(std::span<Completion> out, bool waiting) = 0;
};

}  // namespace tern::lcore
