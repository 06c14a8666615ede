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
#include <tern/data.hpp>
#include <tern/operations.hpp>
#include <tern/request.hpp>
#include <tern/services.hpp>
#include <tern/status.hpp>

namespace tern {

namespace lcore {
class WorkerState;
}

/// An address that sends and receives. docs/api.md is the guide.
///
/// Threads: one thread at a time may call a worker, but any may call wake(). Different workers
/// need no coordination. The calls marked slow pause the engine; keep them off the fast path.
///
/// Results: a call that starts an operation says `ok` if it accepted it. The operation then
/// completes exactly once, and borrows its buffers and header until it has. Any other status means
/// that nothing was done:
///   - `try_again`: too many operations are outstanding; poll, then repeat the call;
///   - one that names a wrong argument, such as `invalid_peer`;
///   - `closed`, or the status that ended the peer's connection: connect() starts a new one.
///
/// Order: messages from one worker to another take effect in the order sent, unless they are
/// marked unordered. Completions may come in any order.
class Worker {
 public:
  /// Opens a worker on `port`, or on any free port if that is 0. Throws Error.
  explicit Worker(Context& context, std::uint16_t port = 0);
  /// Closes with a drain, unless close() was called. Not from a callback.
  ~Worker();
  /// A worker that was moved from may only be destroyed or assigned to.
  Worker(Worker&& other) noexcept;
  Worker& operator=(Worker&& other) noexcept;

  [[nodiscard]] Address address() const noexcept;

  /// Returns the handle for `address` and starts a handshake, unless it is already connected.
  /// Does not wait: operations queue until the peer answers. The other end need not call this.
  /// Slow. Throws Error: `too_many_peers`, `invalid_argument`, `closed`, or `try_again` while an
  /// earlier close of that peer is still running.
  Peer connect(const Address& address);

  /// Reports the peers that are connected, and from then on what happens to peers. An empty handler
  /// ends that. Slow.
  void set_peer_handler(PeerHandler handler);

  // Tagged messages, in their plain and fastest form. Completions go to poll()'s queue.

  /// Success means that the peer's stack holds the message. One above `eager_limit` moves, and so
  /// completes, only once the peer has posted a receive for it.
  [[nodiscard]] Status send(const Send& message) noexcept { return send({&message, 1}).status; }
  [[nodiscard]] Posted send(std::span<const Send> burst) noexcept;

  /// Sends up to kMaxInject bytes, copied before the call returns, with no completion.
  /// flush() and close() tell whether they arrived.
  [[nodiscard]] Status inject(const Send& message) noexcept { return inject({&message, 1}).status; }
  [[nodiscard]] Posted inject(std::span<const Send> burst) noexcept;

  /// Receives the earliest matching message that no earlier receive takes. If it names a peer whose
  /// connection has ended, and no message of that peer matches, it ends with the cause.
  [[nodiscard]] Status receive(const Receive& wanted) noexcept {
    return receive({&wanted, 1}).status;
  }
  [[nodiscard]] Posted receive(std::span<const Receive> burst) noexcept;

  // Tagged messages, with any layout and options.

  Started send(Peer to, Tag tag, const Source& data, const Options& options = {}) noexcept;
  Started receive(const Match& match, const Target& buffer, const Options& options = {}) noexcept;

  /// Completes with the tag, length, peer and immediate data of the message that a receive would
  /// get now, or with `no_match`.
  Started probe(const Match& match, const Options& options = {}) noexcept;
  /// A probe that also takes the message out of matching. Receive or discard its claim().
  Started claim(const Match& match, const Options& options = {}) noexcept;
  Started receive_claimed(Claim claim, const Target& buffer, const Options& options = {}) noexcept;
  /// The sender of a tagged message succeeds; that of an active message or call gets `declined`.
  Started discard(Claim claim, const Options& options = {}) noexcept;

  // Active messages and calls.

  /// An empty handler removes the id. Slow. Throws Error with `invalid_handler`.
  void set_handler(HandlerId id, Handler handler);
  /// What handlers get as `peer_context`.
  [[nodiscard]] Status set_peer_context(Peer peer, void* context) noexcept;

  /// Succeeds once the peer has queued it for its handler; if the data is longer than a frame,
  /// once the handler has received it. May end with `unknown_handler` or `declined`.
  Started send_active(Peer to, HandlerId id, std::span<const std::byte> header, const Source& data,
                      const Options& options = {}) noexcept;

  /// An active message that completes with its reply. A reply that comes after a cancel or a
  /// timeout is dropped.
  Started call(Peer to, HandlerId id, std::span<const std::byte> header, const Source& data,
               const Target& reply, const Options& options = {}) noexcept;
  /// From the handler or at any later time. Once accepted, it uses `caller` up.
  Started reply(Caller& caller, const Source& data, const Options& options = {}) noexcept;

  /// From a handler: makes the arrival's header and data last until release(), and its claim until
  /// it is used. Returns kNoLoan if kMaxLoans are out, or if this is not the running handler's.
  [[nodiscard]] Loan keep(const Arrival& arrival) noexcept;
  Status release(Loan loan) noexcept;

  // Streams: one sequence of bytes each way with each peer.

  /// If it is cancelled or fails, `length` bytes of it have gone into the stream.
  Started stream_send(Peer to, const Source& data, const Options& options = {}) noexcept;
  /// Ends this direction, after the bytes sent so far.
  Started stream_close(Peer to, const Options& options = {}) noexcept;
  /// Receives are filled in the order posted. After the last byte they end with `end_of_stream` if
  /// the peer closed its stream, or else with whatever ended the connection.
  Started stream_receive(Peer from, const Target& buffer, StreamWait wait = {},
                         const Options& options = {}) noexcept;
  /// Receives the next piece in place: see Completion::borrowed() and loan().
  Started stream_borrow(Peer from, const Options& options = {}) noexcept;

  // Remote memory. A refused access ends with `bad_key`, `access_denied`, `out_of_bounds` or
  // `misaligned`, and touches nothing.

  /// Lets this worker's peers reach contiguous memory. Slow. Throws Error.
  Key register_region(const Target& memory, Rights rights);
  /// The same under a key of the caller's, which several workers can then share. It should be hard
  /// to guess, and its low 16 bits must differ from those of this worker's other keys.
  void register_region(const Target& memory, Rights rights, Key key);
  /// Once this returns, Tern does not touch the memory: accesses under way end with `bad_key`.
  /// Slow.
  Status deregister_region(Key key);

  Started put(const Remote& to, const Source& data, const Options& options = {}) noexcept;
  Started put_notify(const Remote& to, const Source& data, Notification notification,
                     const Options& options = {}) noexcept;
  Started get(const Remote& from, const Target& buffer, const Options& options = {}) noexcept;
  /// Runs exactly once, in order with other atomics to that peer, as a CPU atomic.
  Started atomic(const Remote& at, const Atomic& atomic, const Options& options = {}) noexcept;

  /// For Layout::in(). Up to 255 kinds. Slow. Throws Error.
  MemoryKind register_memory_kind(const Copier& copier);

  // Requests.

  /// From a pool of `max_operations`; null if that is empty. Give it back with release().
  [[nodiscard]] Request* new_request() noexcept;
  /// Lets go of any request, before or after its completion. The operation and its callback go on.
  Status release(Request& request) noexcept;

  /// Ends the operation soon, with `cancelled` unless it completes first. It waits for no peer.
  Status cancel(Request& request) noexcept;
  /// The same for a tagged receive that has no message yet. One that has goes on.
  Status cancel_unmatched(Request& request) noexcept;
  /// Polls once, and returns whether the request is no longer pending.
  [[nodiscard]] bool test(const Request& request) noexcept;
  /// Waits, and returns the operation's status; `try_again` if it is still pending after `timeout`.
  [[nodiscard]] Status wait(Request& request, std::chrono::nanoseconds timeout =
                                                  std::chrono::nanoseconds::max()) noexcept;

  // Ordering and closing.

  /// Completes when everything sent earlier to `peer`, or to all peers, has ended. It fails if,
  /// since the last such flush, a connection ended with something unconfirmed, or an operation with
  /// no completion to come failed.
  [[nodiscard]] Status flush(Peer peer = kAnyPeer, std::uint64_t user = 0) noexcept;
  Started flush(Peer peer, const Options& options) noexcept;

  /// Everything sent to a peer later waits until the earlier puts, gets and atomics to that
  /// same peer have ended. kAnyPeer fences each peer. It has no completion.
  [[nodiscard]] Status fence(Peer peer = kAnyPeer) noexcept;

  /// Ends the connection to one peer. The completion's status is that of a flush. Messages that
  /// have already arrived from the peer can still be received.
  [[nodiscard]] Status close(Peer peer, CloseMode mode = CloseMode::drain,
                             std::uint64_t user = 0) noexcept;

  /// Closes every peer and the worker, and blocks until that is done and every callback and handler
  /// has run. Returns the completion that a flush of all peers would have. Afterwards Tern touches
  /// no buffer, posting returns `closed`, and poll() hands out the remaining completions.
  Completion close(CloseMode mode = CloseMode::drain);

  // Progress.

  /// Inline, sends the messages that are waiting to share a frame, without polling.
  void push() noexcept;

  /// Makes progress, runs callbacks and handlers, and writes queued completions to the start of
  /// `out`. Returns how many. Never waits. Inside a callback, it runs no other.
  std::size_t poll(std::span<Completion> out = {}) noexcept;

  /// Polls until there is a completion for `out`, a request has completed, a callback or handler
  /// has run, wake() was called, or `timeout` has passed. While nothing happens it spins, then
  /// yields the CPU, then sleeps.
  std::size_t wait(std::span<Completion> out = {},
                   std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max()) noexcept;

  /// A descriptor for epoll or poll(2), which the worker owns. Slow the first time. Throws Error.
  [[nodiscard]] int descriptor();
  /// Call before sleeping on descriptor(). After `ok`, it becomes readable as soon as poll() has
  /// something to report. `try_again` means that it has already.
  [[nodiscard]] Status arm() noexcept;
  /// From any thread: ends the current or next wait(out), and makes descriptor() readable.
  void wake() noexcept;

  /// Slow. Throws Error with `invalid_peer`.
  [[nodiscard]] Address address_of(Peer peer) const;

  /// A sentence that names the peer and the cause, such as when it was last heard. Slow.
  [[nodiscard]] std::string explain(Status status, Peer peer) const;
  [[nodiscard]] std::string explain(const Completion& completion) const {
    return explain(completion.status, completion.peer);
  }

  /// Slow.
  [[nodiscard]] Counters counters() const;

 private:
  std::unique_ptr<lcore::WorkerState> state_;
};

}  // namespace tern
