#include "proto/messaging/operations.hpp"

#include <algorithm>
#include <chrono>

#include "proto/messaging/region.hpp"

namespace tern::messaging {
namespace {

using Owner = Operation::Owner;

// What an operation on a peer's behalf takes from that peer's credit.
constexpr auto kCharge = static_cast<std::uint32_t>(
    (sizeof(Operation) + RecordStore::kCellBytes - 1) / RecordStore::kCellBytes);

constexpr Duration kRecallCheck = std::chrono::microseconds(20);

// Charges stop new grants, so peers can add only what they had been granted already.
std::size_t most_for_peers(const Settings& settings) {
  return 2 * Stash::cells_in(settings);
}

std::size_t most_operations(const Settings& settings) {
  const std::size_t final_close = 1;
  const std::size_t claims = Stash::cells_in(settings);
  return settings.max_operations + settings.max_injects + most_for_peers(settings) + claims +
         (kMaxFlushesOfAll * settings.max_peers) + final_close;
}

}  // namespace

Operations::Operations(const Settings& settings, transport::Scheduler& scheduler, PeerStates& peers,
                       Stash& stash, Canceller& canceller, Counters& counters, std::uint32_t seed)
    : pool_(most_operations(settings)),
      completions_(settings.max_operations + 1),
      notices_(settings.max_operations + kMaxArrivals + kMaxPeerEvents),
      tickets_(most_operations(settings)),
      generation_(seed),
      max_detached_(settings.max_injects),
      max_for_peers_(most_for_peers(settings)),
      by_request_(settings.max_operations),
      copies_(kMaxInject, settings.max_injects),
      deadline_pool_(settings.max_operations),
      scheduler_(scheduler),
      peers_(peers),
      stash_(stash),
      canceller_(canceller),
      counters_(counters) {}

Operations::~Operations() {
  scheduler_.timers().cancel(*this);
  while (Deadline* deadline = deadlines_.front()) {
    clear_deadline(*deadline);
  }
}

[[gnu::noinline]] void Operations::set_deadline(Operation& operation, Duration timeout) {
  Deadline& deadline = *deadline_pool_.make(operation, canceller_);
  deadlines_.push_back(deadline);
  operation.deadline = &deadline;
  const Time now = scheduler_.now();
  scheduler_.timers().fire_by(deadline, now + std::clamp(timeout, Duration{0}, kNever / 2 - now));
}

[[gnu::noinline]] void Operations::clear_deadline(Deadline& deadline) {
  scheduler_.timers().cancel(deadline);
  mem::List<Deadline>::remove(deadline);
  deadline.operation.deadline = nullptr;
  deadline_pool_.free(&deadline);
}

[[gnu::noinline]] void Operations::copy_bytes(Operation& operation) {
  auto* copy = operation.copy = static_cast<std::byte*>(copies_.take());
  mem::copy(copy, {operation.out.start(), operation.out.size()});
  operation.out.open(copy, operation.out.size());
  if (operation.header_start != operation.own_header.data()) {
    mem::copy(copy + operation.out.size(), operation.header());
    operation.header_start = copy + operation.out.size();
  }
}

Operation* Operations::start_for(PeerState& peer, OperationKind kind) {
  if (for_peers_ == max_for_peers_) {
    return nullptr;
  }
  ++for_peers_;
  stash_.charge(peer, kCharge);
  Operation& operation = start(kind, peer.handle, 0);
  operation.owner = Owner::peer;
  return &operation;
}

Operation& Operations::start_own(OperationKind kind, Peer peer) {
  Operation& operation = start(kind, peer, 0);
  operation.owner = Owner::endpoint;
  return operation;
}

Operation* Operations::find_by_request(std::uint64_t request) const {
  Operation* found = by_request_[static_cast<std::uint32_t>(request)];
  return found != nullptr && found->request == request ? found : nullptr;
}

// Nothing can cancel it after this.
inline void Operations::forget(Operation& operation) {
  if (operation.deadline != nullptr) [[unlikely]] {
    clear_deadline(static_cast<Deadline&>(*operation.deadline));
  }
  if (operation.request != 0) {
    by_request_[static_cast<std::uint32_t>(operation.request)] = nullptr;
  }
}

// A flush or a close vouches for the buffers before it, and the last close for regions too.
bool Operations::must_wait(const Operation& operation) const {
  const mem::Attachments& attachments = scheduler_.attachments();
  if (operation.borrowed) {
    return operation.out.is_plain()
               ? attachments.is_recalling({operation.out.start(), operation.out.size()})
               : attachments.is_recalling();
  }
  if (operation.kind == OperationKind::close && operation.of_all_peers &&
      attachments.is_recalling()) {
    return true;
  }
  for (const Operation* earlier = held_back_.front(); earlier != nullptr && earlier != &operation;
       earlier = held_back_.after(*earlier)) {
    if (operation.of_all_peers || earlier->peer == operation.peer) {
      return true;
    }
  }
  return false;
}

[[gnu::noinline]] bool Operations::hold_back(Operation& operation, Status status,
                                             Delivery delivery) {
  if (!must_wait(operation)) {
    return false;
  }
  operation.held_status = status;
  operation.held_delivery = delivery;
  held_back_.push_back(operation);
  scheduler_.timers().fire_by(*this, scheduler_.now() + kRecallCheck);
  return true;
}

void Operations::handle_timer() {
  const std::uint64_t ended = scheduler_.attachments().recalls_ended();
  Operation* next = std::exchange(recalls_ended_, ended) != ended ? held_back_.front() : nullptr;
  while (next != nullptr) {
    Operation& operation = *std::exchange(next, held_back_.after(*next));
    if (!must_wait(operation)) {
      OperationQueue::remove(operation);
      report(operation, operation.held_status, operation.held_delivery);
      pool_.free(&operation);
    }
  }
  if (!held_back_.empty()) {
    scheduler_.timers().fire_by(*this, scheduler_.now() + kRecallCheck);
  }
}

inline void Operations::report(Operation& operation, Status status, Delivery delivery) {
  Completion* completion = nullptr;
  if (operation.capturing) {
    completion = std::exchange(capture_, nullptr);
  } else if (operation.callback != nullptr || operation.request != 0) {
    Notice& notice = notices_.push();
    notice.addressee.callback.function = operation.callback;
    notice.addressee.callback.context = operation.callback_context;
    notice.addressee.request = operation.request;
    completion = &notice.completion;
  } else {
    completion = &completions_.push();
  }
  completion->user = operation.user;
  completion->tag = operation.tag;
  completion->length = operation.length;
  completion->peer = operation.peer;
  completion->value = operation.value;
  completion->handle = operation.handle;
  completion->kind = operation.kind;
  completion->status = status;
  completion->delivery = delivery;
  completion->has_immediate_data =
      (operation.flags & wire::kHasImmediate) != 0 && !operation.is_outbound();
}

void Operations::finish(Operation& operation, Status status, Delivery delivery) {
  operation.in.close();
  operation.out.close();
  if (operation.ticket != 0) {
    tickets_[static_cast<std::uint32_t>(operation.ticket)] = 0;
  }
  if (operation.owner == Owner::application) [[likely]] {
    forget(operation);
    if ((operation.borrowed || operation.kind == OperationKind::flush ||
         operation.kind == OperationKind::close) &&
        hold_back(operation, status, delivery)) {
      return;
    }
    report(operation, status, delivery);
  } else if (operation.owner == Owner::detached) {
    --detached_;
    if (operation.copy != nullptr) {
      copies_.give(operation.copy);
    }
    if (status != Status::ok) {
      note_loss(&peers_[slot_of(operation.peer)], operation.peer, status);
    }
  } else if (operation.owner == Owner::peer) {
    --for_peers_;
    if (operation.region != nullptr) {
      --operation.region->users;
      const bool is_get = operation.kind == OperationKind::reply;
      (is_get ? counters_.remote_reads : counters_.remote_writes) += status == Status::ok ? 1 : 0;
    }
    stash_.refund(peers_[slot_of(operation.peer)], kCharge);
  }
  pool_.free(&operation);
}

[[gnu::noinline]] void Operations::note_loss(PeerState* peer, Peer handle, Status cause) {
  if (peer != nullptr && peer->draining.unreported == Status::ok) {
    peer->draining.unreported = cause;
  }
  if (loss_.cause == Status::ok) {
    loss_ = {cause, handle};
  }
}

}  // namespace tern::messaging
