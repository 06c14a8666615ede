#include "proto/messaging/sender.hpp"

#include <algorithm>

#include "proto/messaging/records_out.hpp"

namespace tern::messaging {
namespace {

using Stage = Operation::Stage;
using wire::RecordType;

// A transfer gives way to the next after each stretch of this many bytes.
constexpr std::uint64_t kTurnBytes = std::uint64_t{1} << 20U;

// A longer message shares a 1500-byte frame with no other like it, so copying it gains nothing.
constexpr std::uint32_t kLongestPacked = 702;

template <class Fixed>
mem::Bytes next_piece(const PeerState& peer, const Operation& send, std::uint64_t end) {
  const std::size_t room = peer.connection.window().body_limit() - sizeof(Fixed);
  return {send.data + send.progress, std::min<std::uint64_t>(room, end - send.progress)};
}

}  // namespace

Sender::Sender(const Settings& settings, Operations& operations, Counters& counters)
    : operations_(operations),
      counters_(counters),
      eager_limit_(settings.eager_limit),
      copies_(kMaxInject, settings.max_injects) {}

// The fast path: small messages go straight into frames, with the state in registers.
template <bool kCompletes>
std::size_t Sender::pack_run(PeerState& peer, std::span<const Send> burst) {
  constexpr std::size_t kFixed = sizeof(wire::MessageRecord);
  Outbound& out = peer.out;
  if (!out.backlog.empty()) {
    return 0;
  }
  transport::SendWindow& window = peer.connection.window();
  const Peer to = peer.handle;
  const std::size_t limit = out.packing_limit;
  std::uint32_t credit = out.credit;
  std::uint32_t order = out.next_order;
  const Send* message = burst.data();
  const auto can_go = [&, end = message + burst.size()] {
    return message != end && message->to == to && message->data.size() <= limit &&
           wire::credit_cost(kFixed + message->data.size()) <= credit;
  };
  for (bool more = can_go(); more;) {
    const std::span<std::byte> space = window.space(kFixed + message->data.size());
    if (space.empty()) {
      break;
    }
    const std::uint32_t frame = out.last_frame = window.newest_sequence();
    std::size_t used = 0;
    do {
      const mem::Bytes data = message->data;
      const wire::MessageRecord record{
          wire::header_for<wire::MessageRecord>(RecordType::message, order++, data.size()),
          message->tag};
      mem::store_words(&space[used], record);
      mem::copy(space.data() + used + kFixed, data);
      used += kFixed + data.size();
      credit -= wire::credit_cost(kFixed + data.size());
      if constexpr (kCompletes) {
        Operation& send = operations_.start(OperationKind::send, to, message->user);
        send.tag = record.tag;
        send.length = data.size();
        send.frame = frame;
        out.unconfirmed.push_back(send);
      }
      ++message;
      more = can_go();
    } while (more && used + kFixed + message->data.size() <= space.size());
    window.commit(used);
  }
  const auto count = static_cast<std::size_t>(message - burst.data());
  if (count != 0) {
    out.credit = credit;
    out.next_order = order;
    counters_.messages_sent += count;
    if constexpr (kCompletes) {
      peer.connection.request_ack();
    }
    peer.connection.schedule_packed();
  }
  return count;
}

std::size_t Sender::send(PeerState& peer, std::span<const Send> burst) {
  if (const std::size_t count = pack_run<true>(peer, burst); count != 0) [[likely]] {
    return count;
  }
  enqueue(peer, operations_.start_send(burst.front()));
  return 1;
}

std::size_t Sender::inject(PeerState& peer, std::span<const Send> burst) {
  if (const std::size_t count = pack_run<false>(peer, burst); count != 0) [[likely]] {
    return count;
  }
  return enqueue_copy(peer, burst.front().tag, burst.front().data) ? 1 : 0;
}

template <Sender::Payload kPayload, class Fixed>
Sender::Blocked Sender::add_ordered(PeerState& peer, RecordType type, Fixed fixed,
                                    mem::Bytes payload) {
  Outbound& out = peer.out;
  const std::uint32_t cost = wire::credit_cost(sizeof fixed + payload.size());
  if (cost > out.credit) {
    return Blocked::by_credit;
  }
  fixed.header = wire::header_for<Fixed>(type, out.next_order, payload.size());
  transport::SendWindow& window = peer.connection.window();
  if (!(kPayload == Payload::stays ? pack_or_borrow(window, fixed, payload)
                                   : pack(window, fixed, payload))) {
    return Blocked::by_window;
  }
  out.credit -= cost;
  ++out.next_order;
  out.last_frame = window.newest_sequence();
  return Blocked::no;
}

[[gnu::noinline]] void Sender::enqueue(PeerState& peer, Operation& send) {
  ++counters_.messages_sent;
  send.progress = 0;
  operations_.number(send);
  // A backlog that is already there is waiting for credit or for the window, and so is this.
  if (peer.out.backlog.empty() &&
      peer.connection.state() == transport::Connection::State::established) {
    peer.connection.request_fill();
  }
  peer.out.backlog.push_back(send);
}

[[gnu::noinline]] bool Sender::enqueue_copy(PeerState& peer, Tag tag, mem::Bytes data) {
  auto* copy = static_cast<std::byte*>(copies_.take());
  if (copy == nullptr) {
    return false;
  }
  mem::copy(copy, data);
  Operation& inject = operations_.start(OperationKind::send, peer.handle, 0);
  inject.stage = Stage::queued_copy;
  inject.tag = tag;
  inject.data = copy;
  inject.length = data.size();
  enqueue(peer, inject);
  return true;
}

void Sender::handle_established(PeerState& peer, std::uint32_t first_order) const {
  Outbound& out = peer.out;
  out.next_order = first_order;
  out.last_frame = peer.connection.window().newest_sequence();
  out.whole_limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      peer.connection.window().body_limit() - sizeof(wire::MessageRecord), eager_limit_));
  out.packing_limit = std::min<std::uint32_t>(out.whole_limit, kLongestPacked);
  // The peer's first grant is on its way; asking too would only raise this peer's share.
  out.credit_requested = true;
}

bool Sender::handle_record(PeerState& peer, const wire::Record& record) {
  Outbound& out = peer.out;
  if (record.header.type == RecordType::pull) {
    return handle_pull(peer, record);
  }
  if (record.header.type == RecordType::credit_recall) {
    out.credit_recalled = true;
  } else if (__builtin_add_overflow(out.credit, record.header.word, &out.credit)) {
    return false;
  } else {
    out.credit_requested = false;
  }
  if (out.credit_recalled || !out.backlog.empty()) {
    peer.connection.request_fill();
  }
  return true;
}

bool Sender::handle_pull(PeerState& peer, const wire::Record& record) {
  const auto pull = record.fixed<wire::PullRecord>();
  Operation* send = operations_.find(pull.header.word, peer.handle, Stage::announced);
  if (send == nullptr || pull.length > send->length) {
    return false;
  }
  operations_.withdraw(*send);
  send->size = pull.length;
  send->remote_handle = pull.receiver_handle;
  if (pull.length == 0) {
    finish(*send, Status::ok);
  } else {
    peer.out.pulled.push_back(*send);
    peer.connection.request_fill();
  }
  return true;
}

void Sender::handle_acked(PeerState& peer) {
  const transport::SendWindow::Unacked unacked = peer.connection.window().unacked();
  peer.out.unconfirmed.consume_while([&](Operation& send) {
    if (unacked.contains(send.frame)) {
      return false;
    }
    PeerOperations::remove_if_linked(send);
    operations_.finish(send, Status::ok);
    return true;
  });
}

void Sender::finish(Operation& send, Status status) {
  if (send.stage == Stage::queued_copy) [[unlikely]] {
    copies_.give(send.data);
    operations_.discard(send);
    return;
  }
  PeerOperations::remove_if_linked(send);
  operations_.finish(send, status);
}

bool Sender::fill(PeerState& peer, std::size_t frames) {
  Outbound& out = peer.out;
  // Ordered records go first, unless they took the whole window last time.
  std::size_t fragments = out.fragments_starved ? add_fragments(peer, frames) : 0;
  const Blocked blocked = add_backlog(peer);
  const bool credit_settled = add_credit_records(peer, blocked == Blocked::by_credit);
  fragments += add_fragments(peer, frames - fragments);
  out.fragments_starved = fragments == 0 && !out.pulled.empty();
  return blocked == Blocked::by_window || !credit_settled || !out.pulled.empty();
}

Sender::Blocked Sender::add_backlog(PeerState& peer) {
  while (Operation* send = peer.out.backlog.front()) {
    if (const Blocked blocked = add_first_in_backlog(peer, *send); blocked != Blocked::no) {
      return blocked;
    }
    OperationQueue::remove(*send);
    if (send->stage == Stage::queued_copy) {
      finish(*send, Status::ok);
    } else if (send->stage == Stage::announced) {
      peer.out.transfers.push_back(*send);
    } else {
      await_ack(peer, *send);
    }
  }
  return Blocked::no;
}

Sender::Blocked Sender::add_first_in_backlog(PeerState& peer, Operation& send) {
  const mem::Bytes data{send.data, send.length};
  const wire::MessageRecord whole{{}, send.tag};
  if (send.stage == Stage::queued_copy) {
    return add_ordered<Payload::leaves>(peer, RecordType::message, whole, data);
  }
  if (send.length <= peer.out.whole_limit) {
    return add_ordered<Payload::stays>(peer, RecordType::message, whole, data);
  }
  if (send.length <= eager_limit_) {
    return add_parts(peer, send);
  }
  const wire::AnnounceRecord announce{{}, send.tag, send.length, operations_.handle_of(send)};
  const Blocked blocked = add_ordered<Payload::leaves>(peer, RecordType::announce, announce, {});
  if (blocked == Blocked::no) {
    operations_.expose(send, Stage::announced);
  }
  return blocked;
}

Sender::Blocked Sender::add_parts(PeerState& peer, Operation& send) {
  const auto add = [&]<class Fixed>(RecordType type, const Fixed& fixed) {
    const mem::Bytes piece = next_piece<Fixed>(peer, send, send.length);
    const Blocked blocked = add_ordered<Payload::stays>(peer, type, fixed, piece);
    send.progress += blocked == Blocked::no ? piece.size() : 0;
    return blocked;
  };
  Blocked blocked = Blocked::no;
  while (blocked == Blocked::no && send.progress < send.length) {
    blocked = send.progress == 0
                  ? add(RecordType::message_start, wire::StartRecord{{}, send.tag, send.length})
                  : add(RecordType::message_part, wire::PartRecord{});
  }
  return blocked;
}

std::size_t Sender::add_fragments(PeerState& peer, std::size_t frames) {
  Outbound& out = peer.out;
  transport::SendWindow& window = peer.connection.window();
  std::size_t added = 0;
  for (; added < frames && !out.pulled.empty(); ++added) {
    Operation& send = *out.pulled.front();
    const mem::Bytes piece = next_piece<wire::FragmentRecord>(peer, send, send.size);
    const wire::FragmentRecord fragment{wire::header_for<wire::FragmentRecord>(
                                            RecordType::fragment, send.remote_handle, piece.size()),
                                        send.progress};
    if (!pack_or_borrow(window, fragment, piece)) {
      break;
    }
    send.progress += piece.size();
    if (send.progress == send.size) {
      OperationQueue::remove(send);
      out.last_frame = window.newest_sequence();
      await_ack(peer, send);
    } else if (send.progress % kTurnBytes < piece.size()) {
      OperationQueue::remove(send);
      out.pulled.push_back(send);
    }
  }
  return added;
}

// Comes after the backlog, so that a grant is put to use even if a recall follows it at once.
// Returns false if the window was full.
bool Sender::add_credit_records(PeerState& peer, bool out_of_credit) {
  Outbound& out = peer.out;
  transport::SendWindow& window = peer.connection.window();
  if (out.credit_recalled) {
    if (!(out_of_credit || out.backlog.empty()) ||
        !pack_bare(window, RecordType::credit_return, out.credit)) {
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

void Sender::handle_ended(PeerState& peer, Status cause) {
  Outbound& out = peer.out;
  while (Operation* send = out.transfers.front()) {
    OperationQueue::remove_if_linked(*send);
    operations_.withdraw(*send);
    finish(*send, cause);
  }
  out.unconfirmed.splice_back(out.backlog);
  while (Operation* send = out.unconfirmed.pop_front()) {
    finish(*send, cause);
  }
  out.credit = 0;
  out.credit_requested = out.credit_recalled = out.fragments_starved = false;
}

}  // namespace tern::messaging
