#include "proto/messaging/flusher.hpp"

#include <utility>

#include "proto/messaging/receiver.hpp"
#include "proto/messaging/sender.hpp"

namespace tern::messaging {
namespace {

bool precedes(const Operation* send, const Operation& flush) {
  return send != nullptr && send->serial < flush.serial;
}

}  // namespace

bool Flusher::reserve_flush_of_all() {
  const bool room = flushes_of_all_ < kMaxFlushesOfAll;
  flushes_of_all_ += room ? 1 : 0;
  return room;
}

void Flusher::flush(PeerState& peer, Operation& flush) {
  enqueue(peer, flush, nullptr);
}

void Flusher::flush_all(Operation& flush) {
  // The extra count keeps it from completing while parts are still being added.
  flush.progress = 1;
  for (PeerState& peer : peers_) {
    if (!Sender::is_idle(peer)) {
      ++flush.progress;
      enqueue(peer, operations_.start(OperationKind::flush, peer.handle, 0), &flush);
    }
  }
  finish_part(flush);
}

void Flusher::finish_part(Operation& flush_of_all) {
  if (--flush_of_all.progress == 0) {
    --flushes_of_all_;
    report_all(flush_of_all);
  }
}

void Flusher::enqueue(PeerState& peer, Operation& flush, Operation* parent) {
  flush.parent = parent;
  operations_.number(flush);
  peer.draining.flushes.push_back(flush);
  fix_last_frame(peer, flush);
  advance(peer);
}

// Once the earlier sends are all in the window, the flush knows which ack it waits for.
bool Flusher::fix_last_frame(PeerState& peer, Operation& flush) {
  if (flush.stage == Operation::Stage::queued && !precedes(peer.out.backlog.front(), flush)) {
    flush.stage = Operation::Stage::unconfirmed;
    flush.frame = peer.out.last_frame;
    if (!peer.connection.window().is_acked(flush.frame)) {
      peer.connection.request_ack();
      peer.connection.schedule();
    }
  }
  return flush.stage == Operation::Stage::unconfirmed;
}

[[gnu::noinline]] void Flusher::advance(PeerState& peer) {
  OperationQueue& flushes = peer.draining.flushes;
  for (Operation* flush = flushes.front(); flush != nullptr && fix_last_frame(peer, *flush) &&
                                           peer.connection.window().is_acked(flush->frame) &&
                                           !precedes(peer.out.transfers.front(), *flush);
       flush = flushes.front()) {
    finish_flush(peer, *flush);
  }
  if (peer.draining.closing && Sender::is_idle(peer) && Receiver::is_idle(peer) &&
      peer.connection.state() != transport::Connection::State::closing) {
    peer.connection.close();
  }
}

void Flusher::finish_flush(PeerState& peer, Operation& flush) {
  OperationQueue::remove(flush);
  Operation* parent = flush.parent;
  if (parent == nullptr) {
    report(peer, flush);
    return;
  }
  operations_.discard(flush);
  finish_part(*parent);
}

void Flusher::close(PeerState& peer, CloseMode mode, Operation* close) {
  if (close != nullptr) {
    peer.draining.closes.push_back(*close);
  }
  if (mode == CloseMode::force) {
    peer.connection.abort(Status::closed);
    return;
  }
  peer.draining.closing = true;
  peer.connection.begin_drain();
  advance(peer);
}

void Flusher::note_failure(PeerState* peer, Peer handle, Status cause) {
  if (peer != nullptr && peer->draining.unreported == Status::ok) {
    peer->draining.unreported = cause;
  }
  if (unreported_ == Status::ok) {
    unreported_ = cause;
    unreported_peer_ = handle;
  }
}

void Flusher::handle_ended(PeerState& peer) {
  Draining& draining = peer.draining;
  draining.closing = false;
  while (Operation* flush = draining.flushes.front()) {
    finish_flush(peer, *flush);
  }
  while (Operation* close = draining.closes.pop_front()) {
    report(peer, *close);
  }
}

void Flusher::report(PeerState& peer, Operation& operation) {
  operations_.finish(operation, std::exchange(peer.draining.unreported, Status::ok));
}

void Flusher::report_all(Operation& operation) {
  operation.peer = std::exchange(unreported_peer_, kAnyPeer);
  operations_.finish(operation, std::exchange(unreported_, Status::ok));
}

}  // namespace tern::messaging
