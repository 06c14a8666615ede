// The life of an outbound operation.
#include "proto/messaging/sender.hpp"

#include <algorithm>
#include <bit>

#include "proto/messaging/outcome.hpp"

namespace tern::messaging {
namespace {

using Owner = Operation::Owner;
using Stage = Operation::Stage;
using wire::RecordType;

// A longer message shares a 1500-byte frame with no other like it, so copying it gains nothing.
constexpr std::uint64_t kLongestPacked = 702;

Delivery delivery_of(const Operation& operation) {
  return operation.stage == Stage::queued ? Delivery::not_sent : Delivery::unknown;
}

// Until the connection is established, and once it is closing, its window has no room.
bool pack_result(PeerState& peer, std::uint64_t ticket, wire::Outcome outcome, std::uint64_t length,
                 mem::Bytes bytes) {
  std::byte* space =
      bytes.size() <= kMaxInject
          ? peer.connection.window().append(sizeof(wire::ResultRecord) + bytes.size())
          : nullptr;
  if (space != nullptr) [[likely]] {
    const wire::RecordHeader header = wire::header_for<wire::ResultRecord>(
        RecordType::result, static_cast<std::uint32_t>(outcome), bytes.size());
    mem::store_pair(space, std::bit_cast<std::uint64_t>(header), ticket);
    mem::store(space + offsetof(wire::ResultRecord, length), length);
    mem::copy(space + sizeof(wire::ResultRecord), bytes);
  }
  return space != nullptr;
}

}  // namespace

inline PackedSends& Sender::room_in_packed(Outbound& out) {
  if (out.packed.empty() || out.packed.back().frame != out.last_frame ||
      out.packed.back().count == PackedSends::kMost) {
    out.packed.push_back(operations_.start_packed(out.last_frame));
  }
  return out.packed.back();
}

// The fast path: small messages go straight into frames, with the state in registers.
template <bool kCompletes>
std::size_t Sender::pack_run(PeerState& peer, std::span<const Send> burst) {
  constexpr std::size_t kFixed = sizeof(wire::MessageRecord);
  Outbound& out = peer.out;
  if (!is_clear(peer)) {
    return 0;
  }
  transport::SendWindow& window = peer.connection.window();
  const Peer to = peer.handle;
  const std::size_t limit = out.packing_limit;
  std::uint32_t credit = out.credit;
  std::uint32_t order = out.next_order;
  const Send* message = burst.data();
  const Send* const end = message + burst.size();
  const auto can_go = [&](const Send& one) {
    return one.to == to && one.data.size() <= limit &&
           wire::credit_cost(kFixed + one.data.size()) <= credit;
  };
  while (message != end && can_go(*message)) {
    const std::span<std::byte> space = window.space(kFixed + message->data.size());
    if (space.empty()) [[unlikely]] {
      break;
    }
    out.last_frame = window.newest_sequence();
    const Send* stop = end;
    PackedSends::Send* noted = nullptr;
    if constexpr (kCompletes) {
      PackedSends& packed = room_in_packed(out);
      noted = &packed.sends[packed.count];
      stop = message + std::min<std::ptrdiff_t>(end - message, PackedSends::kMost - packed.count);
    }
    std::span<std::byte> left = space;
    for (; message != stop; ++message) {
      const Send one = *message;
      const std::size_t size = kFixed + one.data.size();
      if (!can_go(one) || size > left.size()) [[unlikely]] {
        break;
      }
      const wire::RecordHeader header =
          wire::header_for<wire::MessageRecord>(RecordType::message, order++, one.data.size());
      credit -= wire::credit_cost(size);
      mem::store_words(left.data(), wire::MessageRecord{header, one.tag});
      // First, so that fewer values have to live through the copy.
      if constexpr (kCompletes) {
        *noted++ = {message->user, one.tag, one.data.size()};
      }
      mem::copy(left.data() + kFixed, one.data);
      left = left.subspan(size);
    }
    if constexpr (kCompletes) {
      out.packed.back().count = static_cast<std::uint32_t>(noted - out.packed.back().sends.data());
    }
    window.commit(space.size() - left.size());
  }
  const auto count = static_cast<std::size_t>(message - burst.data());
  if (count != 0) {
    out.credit = credit;
    out.next_order = order;
    counters_.messages_sent += count;
    if constexpr (kCompletes) {
      peer.connection.request_ack();
    }
    out.shallows.note_short();
  }
  return count;
}

bool Sender::pack_plain(PeerState& peer, const Command& command) {
  const Send message{command.peer,
                     command.subject,
                     {static_cast<const std::byte*>(command.source->base), command.source->count},
                     command.user};
  if (command.copied) {
    return pack_run<false>(peer, {&message, 1}) != 0;
  }
  return command.source->is_plain() && !command.addressee && command.timeout == Duration::max() &&
         pack_run<true>(peer, {&message, 1}) != 0;
}

bool Sender::pack_at_once(PeerState& peer, const Command& command) {
  if (command.kind == OperationKind::reply) {
    return command.copied && pack_reply(peer, command);
  }
  // In one condition with `kind`, this becomes a wider load, which puts the command in memory.
  const bool has_flags = command.flags != 0;
  return command.kind != OperationKind::send || has_flags ? pack_request(peer, command)
                                                          : pack_plain(peer, command);
}

std::size_t Sender::send(PeerState& peer, std::span<const Send> burst) {
  if (const std::size_t count = pack_run<true>(peer, burst); count != 0) [[likely]] {
    peer.connection.schedule_packed();
    return count;
  }
  post_plain(peer, burst.front(), false);
  return 1;
}

std::size_t Sender::inject(PeerState& peer, std::span<const Send> burst) {
  if (const std::size_t count = pack_run<false>(peer, burst); count != 0) [[likely]] {
    peer.connection.schedule_packed();
    return count;
  }
  if (!operations_.can_detach()) {
    return 0;
  }
  post_plain(peer, burst.front(), true);
  return 1;
}

[[gnu::noinline]] void Sender::post_plain(PeerState& peer, const Send& message, bool detached) {
  Operation& send = operations_.start(OperationKind::send, message.to, message.user);
  send.set_header({});
  send.tag = message.tag;
  send.length = message.data.size();
  send.out.open(message.data.data(), message.data.size());
  if (detached) {
    operations_.detach(send);
  }
  post(peer, send);
}

OperationQueue& Sender::queue_for(PeerState& peer, Operation& operation) {
  Outbound& out = peer.out;
  if (operation.kind == OperationKind::reply) {
    return operation.owner == Owner::peer ? out.answers : out.replies;
  }
  if (operation.kind == OperationKind::stream_send ||
      operation.kind == OperationKind::stream_close) {
    return out.stream;
  }
  ++counters_.messages_sent;
  return out.backlog;
}

void Sender::post(PeerState& peer, Operation& operation) {
  Outbound& out = peer.out;
  OperationQueue& queue = queue_for(peer, operation);
  if (&queue == &out.stream &&
      std::exchange(out.stream_closed,
                    out.stream_closed || operation.kind == OperationKind::stream_close)) {
    operation.length = 0;
    operations_.finish(operation, Status::stream_closed, Delivery::not_sent);
    return;
  }
  operation.fence = operation.owner == Owner::peer ? 0 : latest_fence(peer);
  enlist(peer, operation);
  const bool is_next = queue.empty() && peer.is_established();
  queue.push_back(operation);
  // Whatever is ahead of it has asked for a fill already, or waits for the peer.
  if (is_next) [[likely]] {
    std::size_t frames = 1;
    const Blocked blocked = add(peer, operation, frames);
    if (blocked == Blocked::by_datatype) [[unlikely]] {
      give_up(peer, operation, Status::datatype_failed);
      return;
    }
    if (blocked == Blocked::no && operation.stage >= Stage::unconfirmed) [[likely]] {
      peer.connection.schedule_packed();
      if (operation.length > kLongestPacked) {
        peer.connection.schedule();
      }
      return;
    }
    peer.connection.request_fill();
  }
  if (operation.owner == Owner::detached && operation.stage < Stage::unconfirmed) {
    operations_.copy_bytes(operation);
  }
}

bool Sender::pack_reply(PeerState& peer, const Command& command) const {
  const std::uint64_t length = command.source->count;
  const std::uint64_t room = command.detail;
  if (is_held(peer, latest_fence(peer)) ||
      !pack_result(peer, command.subject, wire::Outcome::ok, length,
                   {static_cast<const std::byte*>(command.source->base), std::min(length, room)}))
      [[unlikely]] {
    return false;
  }
  peer.out.last_frame = peer.connection.window().newest_sequence();
  peer.out.shallows.note_short();
  return true;
}

bool Sender::try_answer(PeerState& peer, std::uint64_t ticket, wire::Outcome outcome,
                        mem::Bytes reply, bool urgent) {
  if (!pack_result(peer, ticket, outcome, reply.size(), reply)) {
    return false;
  }
  peer.out.last_answer = peer.connection.window().newest_sequence();
  peer.out.shallows.note_short();
  peer.connection.schedule_answer(urgent);
  return true;
}

void Sender::answer(PeerState& peer, std::uint64_t ticket, Status status, bool urgent,
                    mem::Bytes reply) {
  if (ticket != 0 && peer.is_established() &&
      !try_answer(peer, ticket, to_outcome(status), reply, urgent)) [[unlikely]] {
    queue_answer(peer, ticket, to_outcome(status), reply);
  }
}

[[gnu::noinline]] void Sender::queue_answer(PeerState& peer, std::uint64_t ticket,
                                            wire::Outcome outcome, mem::Bytes reply) {
  if (Operation* queued = operations_.start_for(peer, OperationKind::reply)) {
    mem::copy(queued->own_header.data(), reply);
    queued->out.open(queued->own_header.data(), reply.size());
    queued->detail = reply.size();
    queued->remote_ticket = ticket;
    queued->outcome = outcome;
    post(peer, *queued);
  } else {
    peer.connection.reject_soon();
  }
}

// What comes after the operation's last record.
void Sender::await_end(PeerState& peer, Operation& operation) {
  if ((operation.flags & wire::kWantsResult) != 0 || operation.kind == OperationKind::call) {
    operation.stage = Stage::unanswered;
  } else {
    operation.stage = Stage::unconfirmed;
    std::uint32_t& last =
        operation.owner == Owner::peer ? peer.out.last_answer : peer.out.last_frame;
    last = operation.frame;
    peer.out.unconfirmed.push_back(operation);
  }
  // A result brings its own ack, but the borrowed frames should be gone by the time it is read.
  if (operation.borrowed ||
      (operation.stage == Stage::unconfirmed && operation.owner == Owner::application)) {
    peer.connection.request_ack();
  }
}

// It leaves before its last record, so those behind it have work to take over.
void Sender::leave_queue(PeerState& peer, Operation& operation) {
  Outbound& out = peer.out;
  if (operation.kind == OperationKind::stream_send ||
      operation.kind == OperationKind::stream_close) {
    operation.length = operation.sent;
    out.stream_closed &= operation.kind != OperationKind::stream_close;
  } else if (operation.stage == Stage::begun) {
    out.abort_due = true;
  }
  if (peer.is_established()) {
    peer.connection.request_fill();
  }
}

void Sender::end(PeerState& peer, Operation& operation, Status status, Delivery delivery) {
  if (operation.stage <= Stage::begun) [[unlikely]] {
    leave_queue(peer, operation);
  }
  if (operation.is_remote_access()) {
    decltype(peer.out.accesses)::remove(operation);
    if (operation.serial < latest_fence(peer) && peer.is_established()) {
      peer.connection.request_fill();
    }
  }
  if (transport::SendWindow& window = peer.connection.window();
      operation.borrowed && peer.is_established() && !window.is_acked(operation.frame)) {
    window.copy_borrowed(operation.frame);
  }
  OperationQueue::remove_if_linked(operation);
  PeerOperations::remove(operation);
  operations_.finish(operation, status, delivery);
}

[[gnu::noinline]] void Sender::give_up(PeerState& peer, Operation& operation, Status status) {
  const bool refused_outright = status == Status::unknown_handler ||
                                status == Status::access_denied ||
                                status == Status::out_of_bounds || status == Status::misaligned;
  const Delivery delivery = refused_outright ? Delivery::not_sent : delivery_of(operation);
  const bool peer_waits =
      operation.stage == Stage::sending_fragments ||
      (operation.kind == OperationKind::reply && operation.stage == Stage::queued);
  const std::uint64_t ticket = peer_waits ? operation.remote_ticket : 0;
  end(peer, operation, status, delivery);
  answer(peer, ticket, status);
}

void Sender::limit_packing(PeerState& peer) const {
  peer.out.packing_limit = static_cast<std::uint32_t>(std::min(kLongestPacked, eager_limit_));
}

void Sender::handle_established(PeerState& peer, std::uint32_t first_order) const {
  Outbound& out = peer.out;
  const transport::SendWindow& window = peer.connection.window();
  out.next_order = first_order;
  out.last_frame = out.last_answer = window.newest_sequence();
  limit_packing(peer);
  out.stream_room = wire::kStreamWindow;
  // The peer's first grant is on its way; asking too would only raise this peer's share.
  out.credit_requested = true;
}

bool Sender::handle_record(PeerState& peer, const wire::Record& record) {
  Outbound& out = peer.out;
  const RecordType type = record.header.type;
  if (type == RecordType::pull) {
    return handle_pull(peer, record);
  }
  if (type == RecordType::credit_recall) {
    out.credit_recalled = true;
  } else if (std::uint32_t& amount =
                 type == RecordType::stream_grant ? out.stream_room : out.credit;
             __builtin_add_overflow(amount, record.header.word, &amount)) {
    return false;
  }
  out.credit_requested &= type != RecordType::credit_grant;
  if (out.credit_recalled || out.abort_due || !out.backlog.empty() || !out.stream.empty()) {
    peer.connection.request_fill();
  }
  return true;
}

bool Sender::handle_pull(PeerState& peer, const wire::Record& record) {
  const auto pull = record.fixed<wire::PullRecord>();
  Operation* operation = operations_.find(pull.sender_ticket);
  if (operation == nullptr || operation->peer != peer.handle) {
    ++counters_.dropped_late;
    answer(peer, pull.receiver_ticket, Status::abandoned);
    return true;
  }
  const bool is_first = operation->stage == Stage::announced;
  const bool more =
      record.header.word == wire::kMoreToPull && peer.connection.has(wire::kFeaturePartialPulls);
  const bool is_next = operation->stage == Stage::sending_fragments && operation->more_wanted &&
                       pull.length > operation->wanted;
  if ((!is_first && !is_next) || pull.length > operation->out.size()) {
    // A later pull may have overtaken it.
    return more && pull.length <= operation->out.size();
  }
  operation->wanted = pull.length;
  operation->more_wanted = more;
  operation->remote_ticket = pull.receiver_ticket;
  operation->stage = Stage::sending_fragments;
  if (!OperationQueue::is_linked(*operation)) {
    peer.out.fragmenting.push_back(*operation);
  }
  peer.connection.request_fill();
  return true;
}

void Sender::handle_acked(PeerState& peer) {
  const transport::SendWindow::Unacked unacked = peer.connection.window().unacked();
  Outbound& out = peer.out;
  while (!out.packed.empty() && !unacked.contains(out.packed.front().frame)) {
    operations_.finish(out.packed.pop_front(), peer.handle, Status::ok, Delivery::delivered);
  }
  out.unconfirmed.consume_while([&](Operation& operation) {
    if (unacked.contains(operation.frame)) {
      return false;
    }
    PeerOperations::remove(operation);
    operations_.finish(operation, Status::ok);
    return true;
  });
  if (out.shallows.is_waiting()) {
    out.shallows.stop_waiting();
    peer.connection.request_fill();
  }
}

bool Sender::has_unconfirmed(const PeerState& peer) {
  const PeerOperations& active = peer.out.active;
  const Operation* operation = active.front();
  while (operation != nullptr && operation->owner == Owner::peer) {
    operation = active.after(*operation);
  }
  return operation != nullptr || !peer.connection.window().is_acked(peer.out.last_frame);
}

void Sender::handle_ended(PeerState& peer, Status cause) {
  Outbound& out = peer.out;
  while (Operation* operation = out.active.front()) {
    end(peer, *operation, cause, delivery_of(*operation));
  }
  while (!out.packed.empty()) {
    operations_.finish(out.packed.pop_front(), peer.handle, cause, Delivery::unknown);
  }
  out.credit = 0;
  out.credit_requested = out.credit_recalled = out.bulk_starved = false;
  out.abort_due = out.stream_closed = false;
  out.shallows = {};
}

}  // namespace tern::messaging
