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
    /// A posted receive that PostedReceives has moved to its index.
    indexed,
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
  Status status;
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

/// A worker's operations: makes them, names them to peers, and queues them once they are done.
class Operations {
 public:
  /// The caller keeps the number outstanding within `capacity`.
  explicit Operations(std::size_t capacity) : pool_(capacity), by_handle_(capacity) {}

  Operation& start(OperationKind kind, Peer peer, std::uint64_t user) {
    Operation& operation = *pool_.make(kind);
    operation.peer = peer;
    operation.user = user;
    operation.serial = next_serial_++;
    return operation;
  }

  /// The operation must be in no list.
  void finish(Operation& operation, Status status) {
    operation.status = status;
    finished_.push_back(operation);
    ++finished_count_;
  }

  /// Ends an operation that has no completion.
  void discard(Operation& operation) { pool_.free(&operation); }

  std::size_t take_completions(std::span<Completion> out) {
    const std::size_t count = std::min(out.size(), finished_count_);
    for (Completion& completion : out.first(count)) {
      Operation& done = *finished_.pop_front();
      completion = {done.user, done.tag, done.length, done.peer, done.kind, done.status};
      pool_.free(&done);
    }
    finished_count_ -= count;
    return count;
  }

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

  [[nodiscard]] std::size_t finished() const { return finished_count_; }
  [[nodiscard]] std::size_t in_use() const { return pool_.in_use(); }

 private:
  mem::ObjectPool<Operation> pool_;
  OperationQueue finished_;
  std::size_t finished_count_ = 0;
  std::uint64_t next_serial_ = 0;
  mem::ZeroedArray<Operation*> by_handle_;
};

}  // namespace tern::messaging
