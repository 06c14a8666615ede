#include "proto/messaging/endpoint.hpp"

#include <utility>

namespace tern::messaging {
namespace {

using transport::Slot;
using State = transport::Connection::State;

std::size_t most_operations(const Settings& settings) {
  const std::size_t final_close = 1;
  return settings.max_operations + settings.max_injects +
         (Flusher::kMaxFlushesOfAll * settings.max_peers) + final_close;
}

}  // namespace

Endpoint::Endpoint(const transport::Options& options, transport::Scheduler& scheduler,
                   transport::Random& random)
    : operations_(most_operations(options.settings)),
      peers_(options.settings.max_peers),
      transport_(options, scheduler, random, *this, counters_),
      sender_(options.settings, operations_, counters_),
      flusher_(operations_, peers_),
      receiver_(options.settings, operations_, peers_, transport_.peers(), counters_,
                random.next()) {}

Endpoint::Connected Endpoint::connect(const Address& address) {
  const transport::Connection* connection = transport_.connect(address);
  if (connection == nullptr) {
    return {Status::too_many_peers};
  }
  PeerState& peer = peers_[connection->slot()];
  if (peer.draining.closing) {
    return {Status::try_again};
  }
  if (!std::exchange(peer.held_by_application, true)) {
    transport_.peers().hold(slot_of(peer.handle));
  }
  return {Status::ok, peer.handle};
}

PeerState* Endpoint::find(Peer peer) const {
  return peer_table().status(peer) != Status::invalid_peer ? &peers_[slot_of(peer)] : nullptr;
}

void Endpoint::send(std::span<const Send> burst) {
  while (!burst.empty()) {
    const Peer to = burst.front().to;
    std::size_t taken = 1;
    if (const Status status = peer_table().status(to); status == Status::ok) [[likely]] {
      taken = sender_.send(peers_[slot_of(to)], burst);
    } else {
      flusher_.note_failure(find(to), to, status);
      operations_.finish(operations_.start_send(burst.front()), status);
    }
    burst = burst.subspan(taken);
  }
}

std::size_t Endpoint::inject(std::span<const Send> burst) {
  std::size_t done = 0;
  for (std::size_t taken = 1; done < burst.size() && taken != 0; done += taken) {
    const Peer to = burst[done].to;
    if (const Status status = peer_table().status(to); status == Status::ok) [[likely]] {
      taken = sender_.inject(peers_[slot_of(to)], burst.subspan(done));
    } else {
      flusher_.note_failure(find(to), to, status);
      taken = 1;
    }
  }
  return done;
}

Status Endpoint::status_as_source(Peer peer) const {
  const Status status = peer == kAnyPeer ? Status::ok : peer_table().status(peer);
  // A peer that we are closing takes no more sends, but may still be sending.
  return status == Status::closed && peers_[slot_of(peer)].connection.state() != State::idle
             ? Status::ok
             : status;
}

void Endpoint::receive(std::span<const Receive> burst) {
  // Posting changes no peer's status, and leaves no message that was not there before.
  Peer from = kAnyPeer;
  Status source = Status::ok;
  const bool may_match = receiver_.has_unexpected();
  for (const Receive& wanted : burst) {
    if (wanted.from != from) {
      from = wanted.from;
      source = status_as_source(from);
    }
    Operation& receive = operations_.start(OperationKind::receive, from, wanted.user);
    receive.tag = wanted.tag;
    receive.mask = wanted.mask;
    receive.data = wanted.buffer.data();
    receive.size = wanted.buffer.size();
    receive.length = 0;
    if (may_match && source != Status::invalid_peer && receiver_.match_unexpected(receive)) {
      continue;
    }
    if (source == Status::ok) [[likely]] {
      receiver_.post(receive);
    } else {
      operations_.finish(receive, source);
    }
  }
}

Operation& Endpoint::start_control(OperationKind kind, Peer peer, std::uint64_t user) {
  Operation& operation = operations_.start(kind, peer, user);
  operation.tag = 0;
  operation.length = 0;
  return operation;
}

void Endpoint::flush(Peer peer, std::uint64_t user) {
  Operation& flush = start_control(OperationKind::flush, peer, user);
  if (peer == kAnyPeer) {
    flusher_.flush_all(flush);
  } else if (PeerState* state = find(peer)) {
    flusher_.flush(*state, flush);
  } else {
    operations_.finish(flush, Status::invalid_peer);
  }
}

void Endpoint::close(Peer peer, CloseMode mode, std::uint64_t user) {
  Operation& close = start_control(OperationKind::close, peer, user);
  if (peer == kAnyPeer) {
    close_all(mode, close);
    return;
  }
  PeerState* state = find(peer);
  if (state == nullptr) {
    operations_.finish(close, Status::invalid_peer);
    return;
  }
  if (std::exchange(state->held_by_application, false)) {
    transport_.peers().release(slot_of(peer));
  }
  if (state->connection.state() == State::idle) {
    flusher_.report(*state, close);
  } else {
    flusher_.close(*state, mode, &close);
  }
}

void Endpoint::close_all(CloseMode mode, Operation& close) {
  transport_.stop_accepting();
  for (PeerState& peer : peers_) {
    if (peer.connection.state() != State::idle) {
      flusher_.close(peer, mode, nullptr);
    }
  }
  closing_ = &close;
  finish_closing_if_done();
}

void Endpoint::finish_closing_if_done() {
  if (closing_ != nullptr && connections_ == 0) {
    receiver_.shut_down();
    flusher_.report_all(*std::exchange(closing_, nullptr));
  }
}

void Endpoint::on_opening(Slot slot) {
  if (slot == peers_.size()) {
    peers_.emplace_back(transport_.connection(slot));
  }
  PeerState& peer = peers_[slot];
  if (const Peer handle = peer_table().handle(slot); handle != peer.handle) {
    peer.handle = handle;
    peer.draining.unreported = Status::ok;
  }
  ++connections_;
}

void Endpoint::on_established(Slot slot, std::uint32_t first_sent, std::uint32_t first_received) {
  sender_.handle_established(peers_[slot], first_sent);
  receiver_.handle_established(peers_[slot], first_received);
}

[[gnu::flatten]] bool Endpoint::on_records(Slot slot, mem::Bytes records) {
  PeerState& peer = peers_[slot];
  wire::Record record;
  while (!records.empty()) {
    if (records.front() == static_cast<std::byte>(wire::RecordType::message)) {
      records = receiver_.deliver_run(peer, records);
      if (records.empty()) {
        break;
      }
    }
    if (!wire::take_record(records, record) ||
        !(wire::is_ordered(record.header.type) ? receiver_.handle_ordered(peer, record)
                                               : handle_unordered(peer, record))) [[unlikely]] {
      return false;
    }
  }
  receiver_.renew_credit(peer);
  flusher_.check(peer);
  return true;
}

[[gnu::noinline]] bool Endpoint::handle_unordered(PeerState& peer, const wire::Record& record) {
  switch (record.header.type) {
    case wire::RecordType::fragment:
      return receiver_.handle_fragment(peer, record);
    case wire::RecordType::credit_request:
    case wire::RecordType::credit_return:
      return receiver_.handle_credit(peer, record);
    default:
      return sender_.handle_record(peer, record);
  }
}

void Endpoint::on_acked(Slot slot) {
  PeerState& peer = peers_[slot];
  if (!peer.out.unconfirmed.empty()) {
    sender_.handle_acked(peer);
  }
  flusher_.check(peer);
}

bool Endpoint::on_writable(Slot slot, std::size_t frames) {
  PeerState& peer = peers_[slot];
  const bool more = receiver_.fill(peer) || sender_.fill(peer, frames);
  flusher_.check(peer);
  return more;
}

void Endpoint::on_ended(Slot slot, Status cause) {
  PeerState& peer = peers_[slot];
  if (!Sender::is_idle(peer)) {
    flusher_.note_failure(&peer, peer.handle, cause);
  }
  ++peer.incarnation;
  peer.ended_by = cause;
  sender_.handle_ended(peer, cause);
  receiver_.handle_ended(peer, cause);
  flusher_.handle_ended(peer);
  --connections_;
  finish_closing_if_done();
}

Counters Endpoint::counters() const {
  Counters counters = counters_;
  counters.eager_bytes_held = receiver_.bytes_stored();
  return counters;
}

std::size_t Endpoint::objects_in_use() const {
  return operations_.in_use() + transport_.buffers_in_use() + sender_.queued_injects() +
         (receiver_.bytes_stored() / RecordStore::kCellBytes);
}

}  // namespace tern::messaging
