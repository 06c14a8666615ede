#include "proto/messaging/intake.hpp"

#include <algorithm>
#include <utility>

#include "proto/messaging/outcome.hpp"

namespace tern::messaging {
namespace {

using Stage = Operation::Stage;
using wire::RecordType;

// Places the next piece of an eager message, as far as the buffer goes.
bool append(Operation& receive, mem::Bytes piece) {
  const std::uint64_t offset = std::exchange(receive.received, receive.received + piece.size());
  const std::uint64_t room = receive.in.size();
  return offset >= room ||
         receive.in.write(offset,
                          piece.first(std::min<std::uint64_t>(piece.size(), room - offset)));
}

Status status_of_whole(const Operation& operation) {
  return operation.length <= operation.in.size() ? Status::ok : Status::truncated;
}

bool has_reply(const Operation& operation) {
  return operation.kind == OperationKind::call || operation.kind == OperationKind::get ||
         operation.kind == OperationKind::atomic;
}

}  // namespace

// False if the datatype failed.
bool Intake::begin(PeerState& peer, const wire::Message& message, Operation& receive) {
  receive.stage = Stage::matched;
  receive.peer = peer.handle;
  receive.tag = message.subject();
  receive.length = message.length();
  receive.length_known = true;
  receive.value = message.immediate();
  receive.flags = message.record().header.flags;
  receive.remote_ticket = message.ticket();
  return append(receive, message.data());
}

void Intake::deliver(PeerState& peer, const wire::Message& message, Operation& receive) {
  if (!begin(peer, message, receive)) {
    end(peer, receive, Status::datatype_failed);
  } else if (message.is_whole()) {
    finish(peer, receive);
  } else {
    await_rest(peer, receive);
  }
}

void Intake::await_rest(PeerState& peer, Operation& receive) {
  peer.in.transfers.push_back(receive);
  if ((receive.flags & wire::kAnnounced) != 0) {
    puller_.start(peer, receive);
  } else {
    peer.in.receive = &receive;
  }
}

StoredRecord& Intake::keep(PeerState& peer, const wire::Message& message) {
  StoredRecord& stored = stash_.store(peer, message.record());
  if (!message.is_whole() && !message.has(wire::kAnnounced)) {
    peer.in.last_part = &stored;
  }
  return stored;
}

[[gnu::noinline]] void Intake::deliver_stored(StoredRecord& first, Operation& receive) {
  PeerState& peer = stash_.peer_of(first);
  const bool connected = first.incarnation == peer.incarnation;
  // As for one that a handler gets whole, the result can ride with the next.
  const bool urgent = first.header().type != RecordType::active;
  Status status = Status::ok;
  for (StoredRecord* next = &first; next != nullptr;) {
    StoredRecord& stored = *std::exchange(next, next->next_part);
    if (peer.in.last_part == &stored) {
      peer.in.last_part = nullptr;
    }
    const wire::Record record = stash_.take(stored);
    if (record.header.type == RecordType::abort) {
      status = Status::abandoned;
    } else if (status == Status::ok &&
               !(record.header.type == RecordType::part
                     ? append(receive, record.payload_after<wire::BareRecord>())
                     : begin(peer, wire::Message(record), receive))) {
      status = Status::datatype_failed;
    }
  }
  if (!connected) {
    receive.remote_ticket = 0;
  }
  if (status != Status::ok) {
    end(peer, receive, status);
  } else if (receive.received == receive.length) {
    end(peer, receive, status_of_whole(receive), urgent);
  } else if (connected) {
    await_rest(peer, receive);
  } else {
    // Skipping it would pass the peer's later messages off as complete and in order.
    end(peer, receive, peer.ended_by);
  }
}

void Intake::refuse_stored(StoredRecord& first, Status status) {
  PeerState& peer = stash_.peer_of(first);
  if (first.incarnation == peer.incarnation) {
    const wire::Record record = stash_.read_envelope(first);
    refuse(peer, wire::Message(record), status);
  }
  for (const StoredRecord* part = &first; part != nullptr; part = part->next_part) {
    if (peer.in.last_part == part) {
      peer.in.last_part = nullptr;
    }
  }
  stash_.drop(&first);
}

bool Intake::handle_part(PeerState& peer, const wire::Record& record) {
  Inbound& in = peer.in;
  const bool aborted = record.header.type == RecordType::abort;
  const mem::Bytes piece = record.payload_after<wire::BareRecord>();
  if (in.missing_bytes == 0 || piece.empty() != aborted || piece.size() > in.missing_bytes) {
    return false;
  }
  in.missing_bytes = aborted ? 0 : in.missing_bytes - piece.size();
  if (in.last_part != nullptr) {
    StoredRecord* part = in.last_part->next_part = &stash_.store(peer, record);
    in.last_part = in.missing_bytes != 0 ? part : nullptr;
  } else if (in.receive == nullptr) {
    return true;
  } else if (aborted || !append(*in.receive, piece)) {
    end(peer, *in.receive, aborted ? Status::abandoned : Status::datatype_failed);
  } else if (in.missing_bytes == 0) {
    finish(peer, *in.receive);
  }
  return true;
}

// An operation that has ended may still be named by records that were on their way.
Operation* Intake::find_awaiting(const PeerState& peer, std::uint64_t ticket) {
  Operation* operation = operations_.find(ticket);
  if (operation == nullptr || operation->peer != peer.handle ||
      operation->stage == Stage::claimed || operation->stage == Stage::queued) [[unlikely]] {
    ++counters_.dropped_late;
    return nullptr;
  }
  return operation;
}

bool Intake::handle_fragment(PeerState& peer, const wire::Record& record) {
  const auto fragment = record.fixed<wire::FragmentRecord>();
  Operation* operation = find_awaiting(peer, fragment.ticket);
  if (operation == nullptr) [[unlikely]] {
    return true;
  }
  const mem::Bytes piece = record.payload_after<wire::FragmentRecord>();
  const std::uint64_t expected = operation->bytes_expected();
  const bool pulled = operation->stage == Stage::pulling;
  if (const std::uint64_t allowed = pulled ? operation->wanted : expected;
      piece.size() > allowed - operation->received || fragment.offset > allowed - piece.size())
      [[unlikely]] {
    return reject(peer, *operation);
  }
  if (pulled) {
    puller_.note_fragment(peer, piece.size());
  }
  // The application may not poll again for a long time, and the sender is waiting.
  if (operation->received + piece.size() == expected && operation->length_known) {
    peer.connection.ack_now();
  }
  return place(peer, *operation, fragment.offset, piece);
}

inline bool Intake::place(PeerState& peer, Operation& operation, std::uint64_t offset,
                          mem::Bytes piece) {
  operation.received += piece.size();
  if (!operation.in.write(offset, piece)) [[unlikely]] {
    fail(peer, operation, Status::datatype_failed);
    return true;
  }
  const bool is_last = operation.received == operation.bytes_expected() && operation.length_known;
  if (!is_last || operation.received != piece.size() || offset != 0) {
    tiling_.add(operation.loose_ends, offset, offset + piece.size());
    if (is_last && !tiling_.covers(operation.loose_ends, operation.received)) [[unlikely]] {
      return reject(peer, operation);
    }
  }
  if (is_last) {
    finish(peer, operation);
  }
  return true;
}

bool Intake::handle_result(PeerState& peer, const wire::Record& record) {
  const auto result = record.fixed<wire::ResultRecord>();
  Operation* operation = find_awaiting(peer, result.ticket);
  if (operation == nullptr || result.header.word >= kOutcomeStatuses.size()) [[unlikely]] {
    return operation == nullptr;
  }
  if (const Status status = kOutcomeStatuses[result.header.word]; status != Status::ok)
      [[unlikely]] {
    operation->remote_ticket = 0;
    fail(peer, *operation, status);
    return true;
  }
  if (!operation->is_outbound() || operation->length_known) [[unlikely]] {
    return reject(peer, *operation);
  }
  if (const Operation* next = peer.out.active.after(*operation)) {
    operations_.prefetch(*next);
  }
  operation->length_known = true;
  if (!has_reply(*operation)) {
    sender_.end(peer, *operation, Status::ok, Delivery::delivered);
    return true;
  }
  operation->length = result.length;
  const mem::Bytes reply = record.payload_after<wire::ResultRecord>();
  const std::uint64_t expected = operation->bytes_expected();
  if (operation->received + reply.size() > expected) [[unlikely]] {
    return reject(peer, *operation);
  }
  return place(peer, *operation, 0, reply);
}

void Intake::finish(PeerState& peer, Operation& operation) {
  const Status status = status_of_whole(operation);
  if (!operation.is_outbound()) {
    end(peer, operation, status);
  } else if (operation.stage == Stage::sending_fragments) [[unlikely]] {
    // The reply came before the peer had all of the request, and its receive is still waiting.
    const std::uint64_t waiting = operation.remote_ticket;
    sender_.end(peer, operation, status, Delivery::delivered);
    sender_.answer(peer, waiting, Status::abandoned);
  } else {
    sender_.end(peer, operation, status, Delivery::delivered);
  }
}

// More than was asked for is a protocol error, unless it can be an application replying twice.
bool Intake::reject(PeerState& peer, Operation& operation) {
  const bool is_call = operation.kind == OperationKind::call;
  if (is_call) {
    fail(peer, operation, Status::invalid_caller);
  }
  return is_call;
}

[[gnu::noinline]] void Intake::fail(PeerState& peer, Operation& operation, Status status) {
  if (operation.is_outbound()) {
    sender_.give_up(peer, operation, status);
  } else {
    end(peer, operation, status);
  }
}

[[gnu::noinline]] void Intake::end(PeerState& peer, Operation& receive, Status status,
                                   bool urgent) {
  const bool arrived = status == Status::ok || status == Status::truncated;
  if (peer.in.receive == &receive) {
    peer.in.receive = nullptr;
  }
  PeerOperations::remove_if_linked(receive);
  if (receive.stage == Stage::pulling) {
    puller_.stop(peer, receive);
  }
  OperationQueue::remove_if_linked(receive);
  if (!arrived || (receive.flags & wire::kWantsResult) != 0) {
    sender_.answer(peer, receive.remote_ticket, status, urgent);
  }
  if (receive.stored != nullptr && arrived) {
    notifications_.push_back(*receive.stored);
  } else if (receive.stored != nullptr) {
    stash_.drop(receive.stored);
  }
  counters_.messages_received += arrived && receive.owner == Operation::Owner::application ? 1 : 0;
  operations_.finish(receive, receive.discarding && arrived ? Status::ok : status,
                     arrived ? Delivery::delivered : Delivery::unknown);
}

void Intake::handle_ended(PeerState& peer, Status cause) {
  while (Operation* receive = peer.in.transfers.front()) {
    end(peer, *receive, cause);
  }
  peer.in.missing_bytes = 0;
  peer.in.last_part = nullptr;
}

}  // namespace tern::messaging
