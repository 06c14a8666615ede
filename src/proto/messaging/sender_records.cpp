// The records of an outbound operation.
#include <algorithm>
#include <bit>

#include "proto/messaging/sender.hpp"

namespace tern::messaging {
namespace {

using Stage = Operation::Stage;
using wire::RecordType;

RecordType envelope_type(OperationKind kind) {
  switch (kind) {
    case OperationKind::active_message:
      return RecordType::active;
    case OperationKind::call:
      return RecordType::call;
    case OperationKind::put:
      return RecordType::put;
    case OperationKind::get:
      return RecordType::get;
    case OperationKind::atomic:
      return RecordType::atomic;
    default:
      return RecordType::tagged;
  }
}

// How many of the bytes left before `end` fit in a frame, after `before` others.
std::size_t next_size(const PeerState& peer, const Operation& operation, std::size_t before,
                      std::uint64_t end) {
  return std::min<std::uint64_t>(peer.connection.window().body_limit() - before,
                                 end - operation.sent);
}

// A message that needs parts anyway starts in the frame that the last one left half empty.
std::size_t first_part_size(const PeerState& peer, std::size_t before, std::size_t fitting) {
  const transport::SendWindow& window = peer.connection.window();
  const std::size_t room = window.room_to_borrow();
  return 2 * room > window.body_limit() ? room - before : fitting;
}

// Adds a record that costs credit; `fixed.header` is filled in here.
template <class Fixed>
[[gnu::always_inline]] inline Blocked add_paid(PeerState& peer, RecordType type, std::uint8_t flags,
                                               Fixed fixed, mem::Bytes header, Operation& operation,
                                               std::size_t size) {
  Outbound& out = peer.out;
  const std::uint32_t cost = wire::credit_cost(sizeof fixed + header.size() + size);
  if (cost > out.credit) [[unlikely]] {
    return Blocked::by_credit;
  }
  const bool ordered = (flags & wire::kUnordered) == 0;
  fixed.header =
      wire::header_for<Fixed>(type, ordered ? out.next_order : 0, header.size() + size, flags);
  const Blocked blocked = pack_from(peer.connection.window(), fixed, header, operation, size);
  if (blocked == Blocked::no) [[likely]] {
    out.credit -= cost;
    out.next_order += ordered ? 1 : 0;
  }
  return blocked;
}

Blocked add_abort(PeerState& peer) {
  Outbound& out = peer.out;
  if (out.credit == 0) {
    return Blocked::by_credit;
  }
  if (!pack_bare(peer.connection.window(), RecordType::abort, out.next_order)) {
    return Blocked::by_window;
  }
  --out.credit;
  ++out.next_order;
  out.abort_due = false;
  return Blocked::no;
}

}  // namespace

bool Sender::pack_request(PeerState& peer, const Command& command) {
  const auto is_plain = [](const Layout* layout) {
    return layout == nullptr || layout->is_plain();
  };
  Outbound& out = peer.out;
  const OperationKind kind = command.kind;
  const bool awaits_result =
      kind == OperationKind::call || (command.flags & wire::kWantsResult) != 0;
  const std::size_t length = command.source != nullptr ? command.source->count : 0;
  const std::uint64_t room = command.target != nullptr ? command.target->count : 0;
  const wire::GetHeader get{room};
  const mem::Bytes header = kind == OperationKind::get ? mem::bytes_of(get) : command.header;
  const std::size_t size = sizeof(wire::EnvelopeRecord) + header.size() + length;
  const std::uint32_t cost = wire::credit_cost(size);
  if (!awaits_result || (command.flags & wire::kUnordered) != 0 || !is_plain(command.source) ||
      !is_plain(command.target) || length > out.packing_limit ||
      header.size() + length > kMaxInject || cost > out.credit || !is_clear(peer) ||
      (command.copied && !operations_.can_detach())) [[unlikely]] {
    return false;
  }
  std::byte* space = peer.connection.window().append(size);
  if (space == nullptr) [[unlikely]] {
    return false;
  }
  Operation& operation = operations_.start(kind, command.peer, command.user);
  mem::store_pair(
      space,
      std::bit_cast<std::uint64_t>(wire::header_for<wire::EnvelopeRecord>(
          envelope_type(kind), out.next_order++, header.size() + length, command.flags)),
      command.subject);
  mem::store_pair(space + offsetof(wire::EnvelopeRecord, detail),
                  kind == OperationKind::call ? room : command.detail,
                  operations_.issue_ticket(operation));
  mem::store(space + offsetof(wire::EnvelopeRecord, lengths), length | header.size()
                                                                           << wire::kLengthBits);
  mem::copy(space + sizeof(wire::EnvelopeRecord), header);
  if (command.source != nullptr) {
    mem::copy(space + size - length, {static_cast<const std::byte*>(command.source->base), length});
  }
  out.credit -= cost;
  operation.stage = Stage::unanswered;
  operation.tag = command.subject;
  operation.length = length;
  operation.flags = command.flags;
  if (kind == OperationKind::atomic) {
    operation.in.open(&operation.value, sizeof operation.value);
  } else if (command.target != nullptr) {
    operation.in.open(command.target->base, room);
  }
  command.copied ? operations_.detach(operation) : operations_.address(operation, command, nullptr);
  enlist(peer, operation);
  ++counters_.messages_sent;
  out.shallows.note_short();
  return true;
}

Blocked Sender::add(PeerState& peer, Operation& operation, std::size_t& frames) {
  if (operation.stage == Stage::sending_fragments) {
    return add_fragments(peer, operation, frames);
  }
  if (is_held(peer, operation.fence)) [[unlikely]] {
    return Blocked::by_peer;
  }
  if (operation.kind == OperationKind::reply) {
    return add_reply(peer, operation);
  }
  if (const Blocked blocked = peer.out.abort_due ? add_abort(peer) : Blocked::no;
      blocked != Blocked::no) [[unlikely]] {
    return blocked;
  }
  if (operation.kind == OperationKind::stream_send ||
      operation.kind == OperationKind::stream_close) {
    return add_stream_bytes(peer, operation, frames);
  }
  return add_message(peer, operation);
}

Blocked Sender::add_message(PeerState& peer, Operation& operation) {
  if (operation.stage == Stage::queued) {
    if (const Blocked blocked = add_first_record(peer, operation); blocked != Blocked::no) {
      return blocked;
    }
  }
  while (operation.stage == Stage::begun && operation.sent < operation.out.size()) {
    const std::size_t size =
        next_size(peer, operation, sizeof(wire::BareRecord), operation.out.size());
    const Blocked blocked =
        add_paid(peer, RecordType::part, 0, wire::BareRecord{}, {}, operation, size);
    if (blocked != Blocked::no) {
      return blocked;
    }
  }
  OperationQueue::remove(operation);
  if (operation.stage == Stage::begun) {
    await_end(peer, operation);
  }
  return Blocked::no;
}

inline Blocked Sender::add_first_record(PeerState& peer, Operation& operation) {
  const std::uint64_t length = operation.out.size();
  // A detached operation cannot wait for a pull, and is always short.
  const bool eager = length <= eager_limit_ || operation.owner == Operation::Owner::detached;
  if (operation.kind == OperationKind::send && operation.flags == 0 && eager &&
      next_size(peer, operation, sizeof(wire::MessageRecord), length) == length) {
    const Blocked blocked = add_paid(peer, RecordType::message, 0,
                                     wire::MessageRecord{{}, operation.tag}, {}, operation, length);
    operation.stage = blocked == Blocked::no ? Stage::begun : Stage::queued;
    return blocked;
  }
  const std::size_t before = sizeof(wire::EnvelopeRecord) + operation.header_size;
  const std::size_t fitting = next_size(peer, operation, before, length);
  // Parts need an order, and what a handler gets in place must not depend on our limit.
  const bool for_handler =
      operation.kind == OperationKind::active_message || operation.kind == OperationKind::call;
  const bool announced = fitting == length ? !eager && !for_handler
                                           : !eager || (operation.flags & wire::kUnordered) != 0;
  const bool needs_ticket = announced || (operation.flags & wire::kWantsResult) != 0 ||
                            operation.kind == OperationKind::call;
  const wire::EnvelopeRecord envelope{{},
                                      operation.tag,
                                      operation.detail,
                                      needs_ticket ? operations_.issue_ticket(operation) : 0,
                                      length | operation.header_size << wire::kLengthBits};
  const auto flags =
      static_cast<std::uint8_t>(operation.flags | (announced ? wire::kAnnounced : 0));
  const std::size_t size = fitting == length ? fitting : first_part_size(peer, before, fitting);
  const Blocked blocked = add_paid(peer, envelope_type(operation.kind), flags, envelope,
                                   operation.header(), operation, announced ? 0 : size);
  if (blocked == Blocked::no) [[likely]] {
    operation.stage = announced ? Stage::announced : Stage::begun;
  }
  return blocked;
}

// `detail` is the room that the peer has for it.
Blocked Sender::add_reply(PeerState& peer, Operation& operation) {
  operation.wanted = std::min(operation.out.size(), operation.detail);
  const bool whole =
      next_size(peer, operation, sizeof(wire::ResultRecord), operation.wanted) == operation.wanted;
  const std::size_t size = whole ? operation.wanted : 0;
  const wire::ResultRecord result{
      wire::header_for<wire::ResultRecord>(RecordType::result,
                                           static_cast<std::uint32_t>(operation.outcome), size),
      operation.remote_ticket, operation.out.size()};
  const Blocked blocked = pack_from(peer.connection.window(), result, {}, operation, size);
  if (blocked == Blocked::no) {
    OperationQueue::remove(operation);
    if (whole) {
      await_end(peer, operation);
    } else {
      operation.stage = Stage::sending_fragments;
      operation.more_wanted = false;
      peer.out.fragmenting.push_back(operation);
    }
  }
  return blocked;
}

// A pull of nothing gets one empty fragment, so that both ends finish in the usual way.
Blocked Sender::add_fragments(PeerState& peer, Operation& operation, std::size_t& frames) {
  std::size_t size = 0;
  do {
    if (frames == 0) {
      return Blocked::by_window;
    }
    size = next_size(peer, operation, sizeof(wire::FragmentRecord), operation.wanted);
    const wire::FragmentRecord fragment{
        wire::header_for<wire::FragmentRecord>(RecordType::fragment, 0, size),
        operation.remote_ticket, operation.sent};
    const Blocked blocked = pack_from(peer.connection.window(), fragment, {}, operation, size);
    if (blocked != Blocked::no) {
      return blocked;
    }
    --frames;
  } while (operation.sent < operation.wanted && operation.sent % kStretchBytes >= size);
  OperationQueue::remove(operation);
  if (operation.sent < operation.wanted) {
    peer.out.fragmenting.push_back(operation);
  } else if (!operation.more_wanted) {
    await_end(peer, operation);
  }
  return Blocked::no;
}

Blocked Sender::add_stream_bytes(PeerState& peer, Operation& operation, std::size_t& frames) {
  Outbound& out = peer.out;
  // Nothing may come between a message's parts.
  if (const Operation* message = out.backlog.front();
      message != nullptr && message->stage == Stage::begun) {
    return Blocked::by_peer;
  }
  const RecordType type =
      operation.kind == OperationKind::stream_close ? RecordType::stream_end : RecordType::stream;
  do {
    const std::size_t size =
        next_size(peer, operation, sizeof(wire::BareRecord), operation.out.size());
    const std::uint32_t cost = size != 0 ? wire::credit_cost(sizeof(wire::BareRecord) + size) : 0;
    if (cost > out.stream_room) {
      return Blocked::by_peer;
    }
    if (frames == 0) {
      return Blocked::by_window;
    }
    const Blocked blocked = add_paid(peer, type, 0, wire::BareRecord{}, {}, operation, size);
    if (blocked != Blocked::no) {
      return blocked;
    }
    // Small sends share frames, so they count for none.
    frames -= size > kMaxInject ? 1 : 0;
    out.stream_room -= cost;
    operation.stage = Stage::begun;
  } while (operation.sent < operation.out.size());
  OperationQueue::remove(operation);
  await_end(peer, operation);
  return Blocked::no;
}

[[gnu::flatten, gnu::hot]] Blocked Sender::add_queue(PeerState& peer, OperationQueue& queue,
                                                     std::size_t& frames) {
  while (Operation* operation = queue.front()) {
    const Blocked blocked = add(peer, *operation, frames);
    if (blocked == Blocked::by_datatype) {
      give_up(peer, *operation, Status::datatype_failed);
    } else if (blocked != Blocked::no) {
      return blocked;
    }
  }
  return Blocked::no;
}

bool Sender::fill(PeerState& peer, std::size_t frames) {
  Outbound& out = peer.out;
  bool out_of_window = false;
  bool out_of_credit = false;
  const auto note = [&](Blocked blocked) {
    out_of_window |= blocked == Blocked::by_window;
    out_of_credit |= blocked == Blocked::by_credit;
  };
  const auto add_from = [&](OperationQueue& queue, std::size_t most) {
    if (&queue == &out.fragmenting && !queue.empty()) {
      most = out.shallows.allow(peer.connection, queue.front()->frame, most);
      if (out.shallows.is_waiting()) {
        return;
      }
    }
    frames -= most;
    note(add_queue(peer, queue, most));
    frames += most;
  };
  // When both wait, each gets half. The window may have room for less, so they take turns to lead.
  const auto add_bulk = [&] {
    OperationQueue& first = out.fragments_first ? out.fragmenting : out.stream;
    OperationQueue& second = out.fragments_first ? out.stream : out.fragmenting;
    const std::uint32_t newest = peer.connection.window().newest_sequence();
    add_from(first, second.empty() ? frames : (frames + 1) / 2);
    add_from(second, frames);
    out.fragments_first ^= newest != peer.connection.window().newest_sequence();
  };
  // Bulk data goes last, unless the rest took the whole window last time.
  const std::size_t budget = frames;
  const std::uint32_t credit_before = out.credit;
  if (out.bulk_starved) {
    add_bulk();
  }
  note(add_queue(peer, out.answers, frames));
  note(add_queue(peer, out.replies, frames));
  note(add_queue(peer, out.backlog, frames));
  add_bulk();
  out.bulk_starved = frames == budget && !(out.fragmenting.empty() && out.stream.empty());
  note(out.abort_due ? add_abort(peer) : Blocked::no);
  // A recall waits until the credit has been put to some use.
  const bool credit_unused = out_of_window && out.credit == credit_before && !out_of_credit &&
                             !(out.backlog.empty() && out.stream.empty());
  return !add_credit_records(peer, out_of_credit, credit_unused) || out_of_window;
}

// Comes after the messages, so that a grant is put to use even if a recall follows it at once.
// Returns false if something is left.
bool Sender::add_credit_records(PeerState& peer, bool out_of_credit, bool keep_credit) {
  Outbound& out = peer.out;
  transport::SendWindow& window = peer.connection.window();
  if (out.credit_recalled) {
    if (keep_credit || !pack_bare(window, RecordType::credit_return, out.credit)) {
      return false;
    }
    out.credit = 0;
    out.credit_recalled = false;
  }
  if (out_of_credit && !out.credit_requested) {
    out.credit_requested = pack_bare(window, RecordType::credit_request);
    counters_.credit_stalls += out.credit_requested ? 1 : 0;
    return out.credit_requested;
  }
  return true;
}

}  // namespace tern::messaging
