// The transport's events, to the services.
#include "proto/messaging/endpoint.hpp"

#include <algorithm>
#include <array>

namespace tern::messaging {

using transport::Slot;
using wire::RecordType;

[[gnu::noinline, gnu::flatten, gnu::hot]] void Endpoint::prefetch(
    std::span<const Incoming> datagrams) const {
  std::array<Slot, TransmitBatch::kLargestBurst> slots;
  std::size_t count = 0;
  for (const Incoming& datagram : datagrams.first(std::min(datagrams.size(), slots.size()))) {
    const std::optional<Slot> slot = transport_.peek_slot(datagram.frame);
    if (slot && datagram.to_port == options().port && (count == 0 || slots[count - 1] != *slot)) {
      prefetch_peer(slots[count++] = *slot);
    }
  }
  for (const Slot slot : std::span(slots).first(count)) {
    transport_.connection(slot).prefetch_for_ack();
    peers_[slot].out.packed.prefetch();
  }
}

void Endpoint::on_opening(Slot slot) {
  if (slot == peers_.size()) {
    peers_.emplace_back(transport_.connection(slot));
  }
  PeerState& peer = peers_[slot];
  if (const Peer handle = peer_table().handle(slot); handle != peer.handle) {
    peer.handle = handle;
    peer.instance = 0;
    peer.draining.unreported = Status::ok;
    peer.stream.progress = StreamIn::Progress::unused;
  }
  ++connections_;
}

void Endpoint::on_established(Slot slot, std::uint32_t first_sent, std::uint32_t first_received) {
  PeerState& peer = peers_[slot];
  peer.in.next_order = first_received;
  sender_.handle_established(peer, first_sent);
  StreamReader::handle_established(peer);
  stash_.handle_established(peer);
  events_.handle_established(peer);
}

void Endpoint::on_instance(Slot slot, std::uint32_t instance) {
  events_.handle_instance(peers_[slot], instance);
}

[[gnu::flatten, gnu::hot]] bool Endpoint::on_records(Slot slot, mem::Bytes records) {
  PeerState& peer = peers_[slot];
  if (!records.empty() && records.front() == static_cast<std::byte>(RecordType::message)) {
    records = tags_.deliver_run(peer, records);
  }
  if (!records.empty() && !handle_records(peer, records)) [[unlikely]] {
    return false;
  }
  stash_.renew_credit(peer);
  flusher_.check(peer);
  return true;
}

[[gnu::noinline, gnu::flatten, gnu::hot]] bool Endpoint::handle_records(PeerState& peer,
                                                                        mem::Bytes records) {
  bool valid = true;
  for (wire::Record record; valid && !records.empty();) {
    valid = wire::take_record(records, record) &&
            (wire::costs_credit(record.header.type) ? handle_paid(peer, record)
                                                    : handle_free(peer, record));
    if (!records.empty() && records.front() == static_cast<std::byte>(RecordType::message) &&
        valid) {
      records = tags_.deliver_run(peer, records);
    }
  }
  handlers_.pump();
  return valid;
}

bool Endpoint::handle_paid(PeerState& peer, wire::Record& record) {
  if (!stash_.spend(peer, wire::credit_cost(record.header.size))) [[unlikely]] {
    return false;
  }
  const bool ordered = (record.header.flags & wire::kUnordered) == 0;
  if (ordered && record.header.word != peer.in.next_order) [[unlikely]] {
    return sequencer_.keep(peer, record);
  }
  do {
    if (!accept_in_turn(peer, record)) [[unlikely]] {
      return false;
    }
  } while (sequencer_.take_next(peer, record));
  return true;
}

bool Endpoint::accept_in_turn(PeerState& peer, const wire::Record& record) {
  const RecordType type = record.header.type;
  if ((record.header.flags & wire::kUnordered) == 0) {
    ++peer.in.next_order;
    if (type == RecordType::part || type == RecordType::abort) {
      return intake_.handle_part(peer, record);
    }
    if (peer.in.missing_bytes != 0) [[unlikely]] {
      return false;
    }
  }
  return type >= RecordType::stream ? streams_.accept(peer, record) : accept_message(peer, record);
}

bool Endpoint::accept_message(PeerState& peer, const wire::Record& record) {
  const wire::Message message(record);
  if (!message.is_valid()) [[unlikely]] {
    return false;
  }
  if (!message.is_whole() && !message.has(wire::kAnnounced)) {
    peer.in.missing_bytes = message.length() - message.data().size();
  }
  if (message.type() <= RecordType::tagged) {
    tags_.accept(peer, message);
  } else if (message.type() <= RecordType::call) {
    handlers_.accept(peer, message);
  } else {
    ++counters_.remote_accesses;
    return remote_memory_.accept(peer, message);
  }
  return true;
}

bool Endpoint::handle_free(PeerState& peer, const wire::Record& record) {
  switch (record.header.type) {
    case RecordType::fragment:
      return intake_.handle_fragment(peer, record);
    case RecordType::result:
      return intake_.handle_result(peer, record);
    case RecordType::credit_request:
    case RecordType::credit_return:
      return stash_.handle_record(peer, record);
    default:
      return sender_.handle_record(peer, record);
  }
}

void Endpoint::on_acked(Slot slot) {
  PeerState& peer = peers_[slot];
  if (Sender::awaits_ack(peer)) {
    sender_.handle_acked(peer);
    stash_.share_credit();
  }
  flusher_.check(peer);
}

bool Endpoint::on_writable(Slot slot, std::size_t frames) {
  PeerState& peer = peers_[slot];
  const bool more = !Stash::add_credit_records(peer) || !StreamReader::add_grant(peer) ||
                    !puller_.resume(peer) || sender_.fill(peer, frames);
  stash_.share_credit();
  flusher_.check(peer);
  return more;
}

void Endpoint::on_ended(Slot slot, Status cause) {
  PeerState& peer = peers_[slot];
  if (Sender::has_unconfirmed(peer)) {
    operations_.note_loss(&peer, peer.handle, cause);
  }
  ++peer.incarnation;
  peer.ended_by = cause;
  sender_.handle_ended(peer, cause);
  intake_.handle_ended(peer, cause);
  sequencer_.handle_ended(peer);
  tags_.fail_receives(slot, cause);
  streams_.pump(peer);
  stash_.handle_ended(peer);
  flusher_.handle_ended(peer);
  events_.handle_ended(peer);
  --connections_;
  finish_closing_if_done();
}

}  // namespace tern::messaging
