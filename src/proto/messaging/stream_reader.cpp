#include "proto/messaging/stream_reader.hpp"

#include <algorithm>
#include <bit>

#include "proto/messaging/packing.hpp"

namespace tern::messaging {
namespace {

using Progress = StreamIn::Progress;
using wire::RecordType;

constexpr std::uint32_t kGrantEvery = wire::kStreamWindow / 4;

std::uint64_t element_bytes(const Operation& receive) {
  return receive.detail;
}

// How many of `available` bytes the receive takes. It splits an element only if it must wait for
// the rest of that element anyway.
std::uint64_t share_of(const Operation& receive, std::uint64_t available) {
  const std::uint64_t total = std::min(receive.in.size(), receive.length + available);
  const std::uint64_t element = element_bytes(receive);
  const bool may_split = element == 1 || receive.wait_all || total < element;
  return (may_split ? total : total / element * element) - receive.length;
}

bool is_satisfied(const Operation& receive) {
  return receive.length == receive.in.size() ||
         (!receive.wait_all && receive.length >= element_bytes(receive));
}

// A record has been read to its end, so the peer may send as much again.
void reopen_window(PeerState& peer, const wire::RecordHeader& header) {
  StreamIn& stream = peer.stream;
  if (stream.incarnation == peer.incarnation) {
    stream.grant_due += wire::credit_cost(header.size);
    if (stream.grant_due >= kGrantEvery && peer.is_established()) {
      peer.connection.request_fill();
    }
  }
}

}  // namespace

void StreamReader::handle_established(PeerState& peer) {
  peer.stream.room = wire::kStreamWindow;
  peer.stream.grant_due = 0;
}

void StreamReader::post(PeerState& peer, Operation& receive) {
  if (receive.kind == OperationKind::stream_receive &&
      (receive.in.size() == 0 ||
       (element_bytes(receive) != 1 && receive.in.size() % element_bytes(receive) != 0))) {
    operations_.finish(receive, Status::invalid_element_size, Delivery::not_sent);
    return;
  }
  peer.stream.receives.push_back(receive);
  pump(peer);
}

void StreamReader::withdraw(PeerState& peer, Operation& receive, Status status) {
  finish(receive, status);
  pump(peer);
}

void StreamReader::finish(Operation& receive, Status status) {
  OperationQueue::remove(receive);
  Delivery delivery = receive.length != 0 ? Delivery::delivered : Delivery::not_sent;
  if (status == Status::datatype_failed) {
    delivery = Delivery::unknown;
  }
  operations_.finish(receive, status, delivery);
}

Status StreamReader::feed(PeerState& peer, Operation& receive, mem::Bytes& piece,
                          std::uint64_t most) {
  StreamIn& stream = peer.stream;
  const mem::Bytes bytes = piece.first(std::min<std::uint64_t>(piece.size(), most));
  piece = piece.subspan(bytes.size());
  stream.progress = Progress::flowing;
  if (receive.kind == OperationKind::stream_borrow) {
    const Lender::Lent lent = lender_.lend(bytes);
    receive.value = std::bit_cast<std::uint64_t>(lent.bytes);
    receive.handle = std::bit_cast<std::uint64_t>(lent.hold);
    receive.length = bytes.size();
    return Status::ok;
  }
  if (!receive.in.write(receive.length, bytes)) {
    return Status::datatype_failed;
  }
  receive.length += bytes.size();
  return is_satisfied(receive) ? Status::ok : Status::try_again;
}

bool StreamReader::accept(PeerState& peer, const wire::Record& record) {
  StreamIn& stream = peer.stream;
  mem::Bytes piece = record.payload_after<wire::BareRecord>();
  const std::size_t size = piece.size();
  const bool is_end = record.header.type == RecordType::stream_end;
  const std::uint32_t cost = size != 0 ? wire::credit_cost(record.header.size) : 0;
  if (cost > stream.room || (is_end && size != 0)) {
    return false;
  }
  stream.room -= cost;
  // A receive that is waiting has had all the stored bytes, and is on this connection's stream.
  while (!piece.empty() && !stream.receives.empty()) {
    Operation& receive = *stream.receives.front();
    const bool borrows = receive.kind == OperationKind::stream_borrow;
    const Status status =
        feed(peer, receive, piece, borrows ? piece.size() : share_of(receive, piece.size()));
    if (status != Status::try_again) {
      finish(receive, status);
    }
  }
  if (!piece.empty() || is_end) {
    if (stream.pieces.empty()) {
      stream.taken = static_cast<std::uint32_t>(size - piece.size());
    }
    stream.pieces.push_back(stash_.store(peer, record));
    pump(peer);
  } else if (size != 0) {
    reopen_window(peer, record.header);
  }
  return true;
}

// Counts the bytes of the stream being read, and stops once there are `enough`.
std::uint64_t StreamReader::stored_bytes(const StreamIn& stream, std::uint64_t enough) {
  std::uint64_t bytes = 0;
  for (const StoredRecord* piece = stream.pieces.front();
       piece != nullptr && piece->incarnation == stream.incarnation &&
       bytes < enough + stream.taken;
       piece = stream.pieces.after(*piece)) {
    bytes += piece->header().size - sizeof(wire::BareRecord);
  }
  return bytes - stream.taken;
}

// The first stored record has bytes.
void StreamReader::serve_from_store(PeerState& peer, Operation& receive) {
  StreamIn& stream = peer.stream;
  const bool borrows = receive.kind == OperationKind::stream_borrow;
  std::uint64_t left =
      borrows ? stored_bytes(stream, 1)
              : share_of(receive, stored_bytes(stream, receive.in.size() - receive.length));
  Status status = Status::try_again;
  while (left != 0 && status != Status::datatype_failed) {
    const StoredRecord& stored = *stream.pieces.front();
    mem::Bytes piece = stash_.read(stored).payload_after<wire::BareRecord>().subspan(stream.taken);
    const std::size_t before = piece.size();
    status = feed(peer, receive, piece, left);
    left -= before - piece.size();
    stream.taken =
        piece.empty() ? 0 : stream.taken + static_cast<std::uint32_t>(before - piece.size());
    if (piece.empty()) {
      reopen_window(peer, stored.header());
      stash_.drop(stream.pieces.pop_front());
    }
  }
  if (status != Status::try_again) {
    finish(receive, status);
  }
}

// Returns false if the receive has to wait.
bool StreamReader::serve(PeerState& peer, Operation& receive) {
  StreamIn& stream = peer.stream;
  StoredRecord* next = stream.pieces.front();
  if (const std::uint32_t coming = next != nullptr ? next->incarnation : peer.incarnation;
      coming != stream.incarnation) {
    // The connection went in mid-stream. That must be seen, even if another has taken its place.
    if (stream.progress == Progress::flowing) {
      stream.progress = Progress::unused;
      finish(receive, peer.ended_by);
      return true;
    }
    // So must its proper end.
    if (stream.progress != Progress::ended && (next != nullptr || peer.has_connection())) {
      stream.incarnation = coming;
      stream.progress = Progress::unused;
    }
  }
  if (stream.progress >= Progress::ended && receive.length == 0) {
    stream.progress = Progress::end_reported;
    finish(receive, Status::end_of_stream);
  } else if (stream.progress >= Progress::ended) {
    finish(receive, receive.length % element_bytes(receive) == 0 ? Status::ok : Status::truncated);
  } else if (next != nullptr && next->header().type == RecordType::stream) {
    serve_from_store(peer, receive);
  } else if (next != nullptr) {
    stash_.drop(stream.pieces.pop_front());
    stream.progress = Progress::ended;
  } else if (!peer.has_connection()) {
    finish(receive, peer.ended_by);
  } else {
    return false;
  }
  return true;
}

[[gnu::noinline, gnu::hot]] void StreamReader::pump(PeerState& peer) {
  while (!peer.stream.receives.empty() && serve(peer, *peer.stream.receives.front())) {
  }
}

bool StreamReader::add_grant(PeerState& peer) {
  StreamIn& stream = peer.stream;
  if (stream.grant_due < kGrantEvery) {
    return true;
  }
  if (!pack_bare(peer.connection.window(), RecordType::stream_grant, stream.grant_due)) {
    return false;
  }
  stream.room += std::exchange(stream.grant_due, 0);
  return true;
}

void StreamReader::drop_bytes(PeerState& peer) {
  while (StoredRecord* piece = peer.stream.pieces.pop_front()) {
    stash_.drop(piece);
  }
}

}  // namespace tern::messaging
