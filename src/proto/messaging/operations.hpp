#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <tern/config.hpp>

#include "mempool/flat_queue.hpp"
#include "mempool/object_pool.hpp"
#include "proto/messaging/command.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/packed_sends.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/stash.hpp"
#include "proto/transport/scheduler.hpp"

namespace tern::messaging {

/// Each flush of all peers may need an operation for every peer.
inline constexpr std::size_t kMaxFlushesOfAll = 16;
/// Arrivals that the application has not yet given back.
inline constexpr std::size_t kMaxArrivals = 4096;
/// Peer events that it has not yet seen.
inline constexpr std::size_t kMaxPeerEvents = 256;

/// Ends an operation early, wherever it is.
class Canceller {
 public:
  virtual ~Canceller() = default;
  virtual void cancel(Operation& operation, Status status) = 0;
};

/// A worker's operations: makes them, names them to peers, times them, and reports their ends.
class Operations final : transport::Timer {
 public:
  Operations(const Settings& settings, transport::Scheduler& scheduler, PeerStates& peers,
             Stash& stash, Canceller& canceller, Counters& counters, std::uint32_t seed);
  ~Operations();
  Operations(const Operations&) = delete;
  Operations& operator=(const Operations&) = delete;

  /// An operation with no bytes. The application keeps its own within `max_operations`.
  Operation& start(OperationKind kind, Peer peer, std::uint64_t user) {
    Operation& operation = *pool_.make(kind);
    operation.peer = peer;
    operation.user = user;
    operation.tag = operation.length = operation.detail = 0;
    operation.in.open(nullptr, 0);
    operation.out.open(nullptr, 0);
    mem::clear(static_cast<OperationState&>(operation));
    return operation;
  }

  Operation& start(const Receive& plain) {
    Operation& receive = start(OperationKind::receive, plain.from, plain.user);
    receive.tag = plain.tag;
    receive.detail = plain.mask;
    receive.in.open(plain.buffer.data(), plain.buffer.size());
    return receive;
  }

  /// It takes the place in the pool of its first send.
  PackedSends& start_packed(std::uint32_t frame) { return *pool_.make<PackedSends>(frame); }

  /// Gives it the command's addressee and deadline. With `immediate`, a completion before
  /// stop_capturing() is written there instead.
  void address(Operation& operation, const Command& command, Completion* immediate) {
    operation.callback = command.addressee.callback.function;
    operation.callback_context = command.addressee.callback.context;
    operation.request = command.addressee.request;
    if (command.addressee.request != 0) {
      by_request_[static_cast<std::uint32_t>(command.addressee.request)] = &operation;
    }
    if (command.timeout != Duration::max()) [[unlikely]] {
      set_deadline(operation, command.timeout);
    }
    operation.capturing = immediate != nullptr;
    capture_ = immediate;
  }

  /// Returns whether the operation has completed, and is gone.
  bool stop_capturing(Operation& operation) {
    const bool completed = std::exchange(capture_, nullptr) == nullptr;
    if (!completed) {
      operation.capturing = false;
    }
    return completed;
  }

  [[nodiscard]] bool can_detach() const { return detached_ < max_detached_; }
  /// Makes an operation one that has no completion.
  void detach(Operation& operation) {
    operation.owner = Operation::Owner::detached;
    ++detached_;
  }
  /// Gives a detached operation that has to wait its own copy of its header and data.
  void copy_bytes(Operation& operation);

  /// An operation on a peer's behalf. Null if there are too many, which credit keeps honest peers
  /// from causing.
  Operation* start_for(PeerState& peer, OperationKind kind);
  /// A part of a flush, or a claim; their numbers are bounded where they are made.
  Operation& start_own(OperationKind kind, Peer peer);

  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }
  void number(Operation& operation) { operation.serial = next_serial_++; }

  /// Reports the end of an operation that is in no list, and frees it.
  void finish(Operation& operation, Status status, Delivery delivery = Delivery::delivered);
  void finish(PackedSends& packed, Peer peer, Status status, Delivery delivery) {
    Completion* end = completions_.end();
    for (const PackedSends::Send& send : std::span(packed.sends).first(packed.count)) {
      describe_plain(*end++, OperationKind::send, peer, send, status, delivery);
    }
    completions_.set_end(end);
    pool_.free(&packed);
  }

  static void describe_plain(Completion& completion, OperationKind kind, Peer peer,
                             const PackedSends::Send& message, Status status, Delivery delivery) {
    mem::store_pair(reinterpret_cast<std::byte*>(&completion.user), message.user, message.tag);
    completion.length = message.length;
    completion.peer = peer;
    mem::store_pair(reinterpret_cast<std::byte*>(&completion.value), 0, 0);
    static_assert(offsetof(Completion, status) == offsetof(Completion, kind) + 1 &&
                  offsetof(Completion, delivery) == offsetof(Completion, kind) + 2 &&
                  offsetof(Completion, has_immediate_data) == offsetof(Completion, kind) + 3);
    mem::store(reinterpret_cast<std::byte*>(&completion.kind),
               static_cast<std::uint32_t>(kind) | static_cast<std::uint32_t>(status) << 8U |
                   static_cast<std::uint32_t>(delivery) << 16U);
  }

  /// Returns the ticket by which a peer, or the application, can name it.
  std::uint64_t issue_ticket(Operation& operation) {
    if (operation.ticket == 0) {
      const std::uint32_t index = pool_.index_of(&operation);
      generation_ += 2;
      tickets_[index] = operation.ticket = std::uint64_t{generation_ | 1U} << 32U | index;
    }
    return operation.ticket;
  }

  /// Null unless the ticket names a live operation.
  [[nodiscard]] Operation* find(std::uint64_t ticket) const {
    const auto index = static_cast<std::uint32_t>(ticket);
    return ticket != 0 && index < tickets_.size() && tickets_[index] == ticket ? pool_.at(index)
                                                                               : nullptr;
  }

  /// For one that is likely to end next.
  void prefetch(const Operation& operation) const {
    __builtin_prefetch(&tickets_[pool_.index_of(&operation)]);
    mem::prefetch(operation);
  }
  void prefetch_next() const {
    pool_.prefetch_next();
    __builtin_prefetch(completions_.end());
  }

  [[nodiscard]] Operation* find_by_request(std::uint64_t request) const;

  /// Something for `peer` failed with no completion to say so. Flushes and closes report it.
  void note_loss(PeerState* peer, Peer handle, Status cause);
  struct Loss {
    Status cause = Status::ok;
    Peer peer = kAnyPeer;
  };
  Loss take_loss() { return std::exchange(loss_, {}); }

  [[nodiscard]] mem::FlatQueue<Completion>& completions() { return completions_; }
  [[nodiscard]] mem::FlatQueue<Notice>& notices() { return notices_; }
  [[nodiscard]] std::size_t detached() const { return detached_; }
  [[nodiscard]] std::size_t in_use() const {
    return pool_.in_use() + copies_.in_use() + completions_.size() + notices_.size();
  }

 private:
  struct Deadline final : transport::Timer, mem::Hook<> {
    Deadline(Operation& of, Canceller& by) : operation(of), canceller(by) {}
    void handle_timer() override { canceller.cancel(operation, Status::timed_out); }

    Operation& operation;
    Canceller& canceller;
  };

  void set_deadline(Operation& operation, Duration timeout);
  void clear_deadline(Deadline& deadline);
  void report(Operation& operation, Status status, Delivery delivery);
  void forget(Operation& operation);
  [[nodiscard]] bool must_wait(const Operation& operation) const;
  bool hold_back(Operation& operation, Status status, Delivery delivery);
  void handle_timer() override;

  mem::ObjectPool<Operation> pool_;
  mem::FlatQueue<Completion> completions_;
  mem::FlatQueue<Notice> notices_;
  mem::ZeroedArray<std::uint64_t> tickets_;
  std::uint32_t generation_;
  std::uint64_t next_serial_ = 0;
  Completion* capture_ = nullptr;
  std::size_t detached_ = 0;
  std::size_t max_detached_;
  std::size_t for_peers_ = 0;
  std::size_t max_for_peers_;
  mem::ZeroedArray<Operation*> by_request_;
  mem::BlockPool copies_;
  mem::ObjectPool<Deadline> deadline_pool_;
  mem::List<Deadline> deadlines_;
  /// Ended, but not yet reported, because a device may still be reading their buffers.
  OperationQueue held_back_;
  std::uint64_t recalls_ended_ = 0;
  Loss loss_;
  transport::Scheduler& scheduler_;
  PeerStates& peers_;
  Stash& stash_;
  Canceller& canceller_;
  Counters& counters_;
};

}  // namespace tern::messaging
