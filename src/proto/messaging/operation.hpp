#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "mempool/object_pool.hpp"
#include "mempool/region.hpp"

namespace tern::messaging {

struct ByPeer;

/// One posted operation, from its post to its completion. The plain hook holds it in the queue of
/// its current stage; the ByPeer hook lets a connection's end find it.
struct alignas(mem::kCacheLine) Operation : mem::Hook<>, mem::Hook<ByPeer> {
  enum class Stage : std::uint8_t {
    queued,
    /// A queued inject: `data` is our own copy, and no completion follows.
    queued_copy,
    /// Waits for the ack of `frame`.
    unconfirmed,
    announced,
    /// A receive whose pull has been sent.
    pulling,
  };

  explicit Operation(OperationKind of_kind) : kind(of_kind) {}

  // Left unset until needed: clearing them all would be a tenth of a small message's cost.
  std::uint64_t user;
  Tag tag;
  /// Of the whole message.
  std::uint64_t length;
  Peer peer;
  OperationKind kind;
  Stage stage = Stage::queued;
  std::uint32_t frame;
  std::byte* data;
  /// A receive's room; how much of a send the peer has pulled.
  std::uint64_t size;
  /// Bytes sent or received so far. In a flush of all peers, the peers that it waits for.
  std::uint64_t progress;
  Tag mask;
  /// Rises in the order of posting.
  std::uint64_t serial;
  /// The flush of all peers that this one is a part of.
  Operation* parent;
  std::uint32_t remote_handle;
};

using OperationQueue = mem::List<Operation>;
using PeerOperations = mem::List<Operation, ByPeer>;

/// Completions in a flat array that starts over whenever it can, and so stays in the cache.
class CompletionQueue {
 public:
  explicit CompletionQueue(std::size_t capacity)
      : slots_(2 * capacity), first_(slots_.data()), end_(first_), middle_(first_ + capacity) {}

  /// The caller fills it in.
  Completion& push() { return *end_++; }

  std::size_t take(std::span<Completion> out) {
    if (first_ == end_) {
      return 0;
    }
    const std::size_t count = std::min(out.size(), size());
    if (count == 1) {
      // A lone one was probably just written, and a wide load of it would stall.
      copy_fields(out[0], *first_);
      out[0].status = first_->status;
    } else {
      std::copy_n(first_, count, out.data());
    }
    first_ += count;
    if (first_ == end_ || first_ >= middle_) {
      end_ = std::copy(first_, end_, slots_.data());
      first_ = slots_.data();
    }
    return count;
  }

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - first_); }

  template <class Source>
  static void copy_fields(Completion& completion, const Source& from) {
    completion.user = from.user;
    completion.tag = from.tag;
    completion.length = from.length;
    completion.peer = from.peer;
    completion.kind = from.kind;
  }

 private:
  mem::ZeroedArray<Completion> slots_;
  Completion* first_;
  Completion* end_;
  Completion* middle_;
};

/// A worker's operations: makes them, names them to peers, and queues them once they are done.
class Operations {
 public:
  /// The caller keeps the number outstanding within `capacity`.
  explicit Operations(std::size_t capacity)
      : pool_(capacity), finished_(capacity), by_handle_(capacity) {}

  Operation& start(OperationKind kind, Peer peer, std::uint64_t user) {
    Operation& operation = *pool_.make(kind);
    operation.peer = peer;
    operation.user = user;
    return operation;
  }

  Operation& start_send(const Send& message) {
    Operation& send = start(OperationKind::send, message.to, message.user);
    send.tag = message.tag;
    send.data = const_cast<std::byte*>(message.data.data());
    send.length = message.data.size();
    return send;
  }

  /// Only operations that have to wait their turn need a serial number.
  void number(Operation& operation) { operation.serial = next_serial_++; }

  /// Queues the operation's completion and frees it. It must be in no list.
  void finish(Operation& operation, Status status) {
    Completion& completion = finished_.push();
    CompletionQueue::copy_fields(completion, operation);
    completion.status = status;
    pool_.free(&operation);
  }

  /// The same for a receive that got a whole message, without a detour through its fields.
  void finish_receive(Operation& receive, Peer from, Tag tag, std::uint64_t length) {
    Completion& completion = finished_.push();
    completion.user = receive.user;
    completion.tag = tag;
    completion.length = length;
    completion.peer = from;
    completion.kind = OperationKind::receive;
    completion.status = Status::ok;
    pool_.free(&receive);
  }

  /// Ends an operation that has no completion.
  void discard(Operation& operation) { pool_.free(&operation); }

  std::size_t take_completions(std::span<Completion> out) { return finished_.take(out); }

  [[nodiscard]] std::uint32_t handle_of(const Operation& operation) const {
    return pool_.index_of(&operation);
  }

  /// Lets the operation's peer use its handle, until withdraw().
  void expose(Operation& operation, Operation::Stage stage) {
    operation.stage = stage;
    by_handle_[handle_of(operation)] = &operation;
  }

  void withdraw(Operation& operation) { by_handle_[handle_of(operation)] = nullptr; }

  /// Null unless `handle` names an operation of this peer at this stage.
  [[nodiscard]] Operation* find(std::uint32_t handle, Peer peer, Operation::Stage stage) const {
    Operation* found = handle < by_handle_.size() ? by_handle_[handle] : nullptr;
    return found != nullptr && found->peer == peer && found->stage == stage ? found : nullptr;
  }

  [[nodiscard]] std::size_t finished() const { return finished_.size(); }
  [[nodiscard]] std::size_t in_use() const { return pool_.in_use() + finished(); }

 private:
  mem::ObjectPool<Operation> pool_;
  CompletionQueue finished_;
  std::uint64_t next_serial_ = 0;
  mem::ZeroedArray<Operation*> by_handle_;
};

}  // namespace tern::messaging
