#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <tern/address.hpp>
#include <tern/context.hpp>
#include <tern/counters.hpp>
#include <tern/operations.hpp>
#include <tern/status.hpp>

namespace tern {

/// An address that sends and receives messages.
///
/// Threads: one thread at a time may call a worker. Different workers need no coordination.
///
/// Results: a posting call returns `ok` if it accepted the operation. Each accepted operation
/// except an inject then yields exactly one Completion from poll() or wait(). Any other result
/// means that nothing was posted and no completion will come:
///   - `try_again`: too many operations are outstanding; poll, then repeat the call;
///   - `invalid_peer`, `invalid_buffer`, `inject_too_long`: the argument named is wrong;
///   - `closed`, or the status that ended the peer's connection: connect() starts a new one.
///
/// Order: messages from one worker to another match receives in the order sent, and a message
/// takes the earliest posted receive that fits. Completions may come in any order.
class Worker {
 public:
  /// Opens a worker on `port`, or on any free port if that is 0. Throws Error.
  explicit Worker(Context& context, std::uint16_t port = 0);
  /// Closes with a drain, unless close() was called.
  ~Worker();
  /// A worker that was moved from may only be destroyed or assigned to.
  Worker(Worker&& other) noexcept;
  Worker& operator=(Worker&& other) noexcept;

  [[nodiscard]] Address address() const noexcept;

  /// Returns the handle for `address` and starts a handshake, unless it is already connected.
  /// Does not wait: operations queue until the peer answers. The other end need not call this.
  /// Throws Error: `too_many_peers`, `invalid_argument`, `closed`, or `try_again` while an
  /// earlier close of that peer is still running.
  Peer connect(const Address& address);

  /// Sends a message of any length. Success means that the peer's stack holds it. A message above
  /// `eager_limit` moves, and so completes, only once the peer has posted a receive for it.
  [[nodiscard]] Status send(const Send& message) noexcept { return send({&message, 1}).status; }
  [[nodiscard]] Posted send(std::span<const Send> burst) noexcept;

  /// Sends up to kMaxInject bytes, copied before the call returns, with no completion.
  /// flush() and close() tell whether they arrived.
  [[nodiscard]] Status inject(const Send& message) noexcept { return inject({&message, 1}).status; }
  [[nodiscard]] Posted inject(std::span<const Send> burst) noexcept;

  /// Receives one matching message, whether it has already arrived or not. If the receive names a
  /// peer whose connection has ended, and no message of that peer matches, it ends with the cause.
  [[nodiscard]] Status receive(const Receive& wanted) noexcept {
    return receive({&wanted, 1}).status;
  }
  [[nodiscard]] Posted receive(std::span<const Receive> burst) noexcept;

  /// Completes when every earlier send and inject to `peer`, or to all peers, has ended. Its
  /// status is `ok` only if none has failed since the last such flush.
  [[nodiscard]] Status flush(Peer peer = kAnyPeer, std::uint64_t user = 0) noexcept;

  /// Ends the connection to one peer. The completion's status is that of a flush. Messages that
  /// have already arrived from the peer can still be received.
  [[nodiscard]] Status close(Peer peer, CloseMode mode = CloseMode::drain,
                             std::uint64_t user = 0) noexcept;

  /// Closes every peer and the worker, and blocks until that is done. Returns the completion that a
  /// flush of all peers would have. Afterwards Tern touches no buffer, posting returns `closed`,
  /// and poll() hands out the remaining completions.
  Completion close(CloseMode mode = CloseMode::drain);

  /// Makes progress and writes completions to the start of `out`. Returns how many. Never waits.
  [[nodiscard]] std::size_t poll(std::span<Completion> out) noexcept;

  /// Polls until there is a completion, or returns 0 after `timeout`. While nothing happens it
  /// spins, then yields the CPU, then sleeps.
  [[nodiscard]] std::size_t wait(
      std::span<Completion> out,
      std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max()) noexcept;

  // The calls below pause the engine for a moment: keep them off the fast path.

  /// Throws Error with `invalid_peer`.
  [[nodiscard]] Address address_of(Peer peer) const;

  /// A sentence that names the peer and the cause, such as when it was last heard.
  [[nodiscard]] std::string explain(Status status, Peer peer) const;
  [[nodiscard]] std::string explain(const Completion& completion) const {
    return explain(completion.status, completion.peer);
  }

  [[nodiscard]] Counters counters() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tern
