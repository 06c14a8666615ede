#include "proto/messaging/flusher.hpp"

#include <utility>

#include "proto/messaging/sender.hpp"

namespace tern::messaging {
namespace {

bool is_due(const PeerState& peer, const Operation& flush) {
  const Operation* oldest = peer.out.active.front();
  return peer.connection.window().is_acked(flush.frame) &&
         (oldest == nullptr || oldest->serial > flush.serial);
}

// Plain sends end with their frame's ack; the others are in the list. Nor may the peer be left
// without a result that it waits for, or with a transfer half done.
bool has_drained(const PeerState& peer) {
  return Sender::is_idle(peer) && peer.connection.window().is_acked(peer.out.last_answer) &&
         peer.in.transfers.empty();
}

}  // namespace

bool Flusher::reserve_flush_of_all() {
  const bool room = flushes_of_all_ < kMaxFlushesOfAll;
  flushes_of_all_ += room ? 1 : 0;
  return room;
}

// Its `wanted` counts its parts, and one more while they are being added.
void Flusher::flush_all(Operation& flush) {
  flush.wanted = 1;
  for (PeerState& peer : peers_) {
    if (!Sender::is_idle(peer)) {
      ++flush.wanted;
      enqueue(peer, operations_.start_own(OperationKind::flush, peer.handle), &flush);
    }
  }
  finish_part(flush);
}

void Flusher::finish_part(Operation& flush_of_all) {
  if (--flush_of_all.wanted == 0) {
    --flushes_of_all_;
    report_all(flush_of_all);
  }
}

void Flusher::withdraw(Operation& flush, Status status) {
  if (flush.peer != kAnyPeer) {
    OperationQueue::remove(flush);
  } else {
    --flushes_of_all_;
    for (const PeerState& peer : peers_) {
      const OperationQueue& flushes = peer.draining.flushes;
      Operation* part = flushes.front();
      while (part != nullptr && part->parent != &flush) {
        part = flushes.after(*part);
      }
      if (part != nullptr) {
        OperationQueue::remove(*part);
        operations_.finish(*part, status);
      }
    }
  }
  operations_.finish(flush, status, Delivery::unknown);
}

void Flusher::enqueue(PeerState& peer, Operation& flush, Operation* parent) {
  flush.parent = parent;
  flush.frame = peer.out.last_frame;
  operations_.number(flush);
  peer.draining.flushes.push_back(flush);
  if (peer.is_established() && !is_due(peer, flush)) {
    peer.connection.request_ack();
    peer.connection.schedule();
  }
  advance(peer);
}

[[gnu::noinline]] void Flusher::advance(PeerState& peer) {
  const OperationQueue& flushes = peer.draining.flushes;
  while (!flushes.empty() && is_due(peer, *flushes.front())) {
    finish_flush(peer, *flushes.front());
  }
  if (peer.draining.closing && has_drained(peer) &&
      peer.connection.state() != transport::Connection::State::closing) {
    peer.connection.close();
  }
}

void Flusher::finish_flush(PeerState& peer, Operation& flush) {
  OperationQueue::remove(flush);
  if (Operation* parent = flush.parent) {
    operations_.finish(flush, Status::ok);
    finish_part(*parent);
  } else {
    report(peer, flush);
  }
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
  const Status status = std::exchange(peer.draining.unreported, Status::ok);
  operations_.finish(operation, status,
                     status == Status::ok ? Delivery::delivered : Delivery::unknown);
}

void Flusher::report_all(Operation& operation) {
  const auto [cause, peer] = operations_.take_loss();
  operation.peer = peer;
  operation.of_all_peers = true;
  operations_.finish(operation, cause,
                     cause == Status::ok ? Delivery::delivered : Delivery::unknown);
}

}  // namespace tern::messaging
