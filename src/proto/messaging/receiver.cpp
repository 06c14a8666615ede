#include "proto/messaging/receiver.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "proto/messaging/records_out.hpp"

namespace tern::messaging {
namespace {

using Stage = Operation::Stage;
using wire::RecordType;

std::uint32_t cells_in(const Settings& settings) {
  return static_cast<std::uint32_t>(settings.eager_budget / RecordStore::kCellBytes);
}

// Copies the next piece of an eager message, as far as the buffer goes.
void append(Operation& receive, mem::Bytes piece) {
  if (receive.progress < receive.size) {
    mem::copy(receive.data + receive.progress,
              piece.first(std::min<std::uint64_t>(piece.size(), receive.size - receive.progress)));
  }
  receive.progress += piece.size();
}

std::uint64_t bytes_to_pull(const Operation& receive) {
  return std::min(receive.size, receive.length);
}

}  // namespace

Receiver::Receiver(const Settings& settings, Operations& operations, PeerStates& peers,
                   transport::PeerTable& table, Counters& counters, std::uint64_t seed)
    : operations_(operations),
      counters_(counters),
      peers_(peers),
      table_(table),
      posted_(settings.max_operations, seed),
      credit_(cells_in(settings)),
      unexpected_(cells_in(settings), seed),
      store_(cells_in(settings)) {}

void Receiver::handle_established(PeerState& peer, std::uint32_t first_order) {
  peer.in.next_order = first_order;
  credit_.open(peer);
  share_credit();
}

inline void Receiver::finish(Operation& receive) {
  ++counters_.messages_received;
  operations_.finish(receive, receive.length <= receive.size ? Status::ok : Status::truncated);
}

void Receiver::deliver_whole(mem::Bytes payload, Operation& receive) {
  receive.length = payload.size();
  mem::copy(receive.data, payload.first(std::min<std::uint64_t>(payload.size(), receive.size)));
  finish(receive);
}

mem::Bytes Receiver::deliver_run(PeerState& peer, mem::Bytes records) {
  constexpr std::size_t kFixed = sizeof(wire::MessageRecord);
  if (peer.in.missing_bytes != 0 || !peer.in.early.empty()) {
    return records;
  }
  const Peer from = peer.handle;
  std::uint32_t order = peer.in.next_order;
  std::uint32_t credit = peer.outstanding;
  posted_.consume_in_order(slot_of(from), [&](Operation& receive, auto fits) {
    if (records.size() < kFixed) {
      return false;
    }
    const auto [header, tag] = mem::load<wire::MessageRecord>(records.data());
    const std::size_t length = header.size - kFixed;
    const std::uint32_t cost = wire::credit_cost(header.size);
    if (!wire::is_exactly(header, RecordType::message, order) ||
        length > std::min<std::uint64_t>(records.size() - kFixed, receive.size) || cost > credit ||
        !fits(tag)) {
      return false;
    }
    mem::copy(receive.data, records.subspan(kFixed, length));
    operations_.finish_receive(receive, from, tag, length);
    records = records.subspan(kFixed + length);
    credit -= cost;
    ++order;
    return true;
  });
  counters_.messages_received += order - std::exchange(peer.in.next_order, order);
  std::ignore = credit_.spend(peer, peer.outstanding - credit);
  return records;
}

[[gnu::noinline]] bool Receiver::handle_ordered(PeerState& peer, const wire::Record& record) {
  if (!credit_.spend(peer, wire::credit_cost(record.header.size))) {
    return false;
  }
  if (record.header.word != peer.in.next_order) {
    return keep_early(peer, record);
  }
  return accept(peer, record) && accept_early(peer);
}

// Takes the record whose turn it is.
bool Receiver::accept(PeerState& peer, const wire::Record& record) {
  ++peer.in.next_order;
  if (record.header.type != RecordType::message || peer.in.missing_bytes != 0) {
    return accept_long(peer, record);
  }
  if (Operation* receive = match(peer, record)) {
    deliver_whole(record.payload_after<wire::MessageRecord>(), *receive);
  } else {
    keep_unexpected(peer, record);
  }
  return true;
}

Operation* Receiver::match(PeerState& peer, const wire::Record& first) {
  const Tag tag = first.fixed<wire::MessageRecord>().tag;
  Operation* receive = posted_.take({tag, slot_of(peer.handle)});
  if (receive != nullptr) {
    receive->peer = peer.handle;
    receive->tag = tag;
  }
  return receive;
}

bool Receiver::match_unexpected(Operation& receive) {
  StoredRecord* message = unexpected_.take(Pattern::of(receive));
  if (message != nullptr) {
    deliver_stored(*message, receive);
  }
  return message != nullptr;
}

StoredRecord& Receiver::store(PeerState& peer, const wire::Record& record) {
  StoredRecord& stored = store_.store(record);
  stored.slot = slot_of(peer.handle);
  stored.incarnation = peer.incarnation;
  table_.hold(stored.slot);
  credit_.note_stored(peer, wire::credit_cost(record.header.size));
  return stored;
}

wire::Record Receiver::take(StoredRecord& stored) {
  table_.release(stored.slot);
  credit_.note_freed(peers_[stored.slot], wire::credit_cost(stored.header().size));
  return store_.take(stored);
}

// Records come in rising runs, a frame at a time, so the search starts at the one added last.
bool Receiver::keep_early(PeerState& peer, const wire::Record& record) {
  Inbound& in = peer.in;
  const std::uint32_t order = record.header.word;
  if (wire::before(order, in.next_order)) {
    return false;
  }
  const auto precedes = [order](const StoredRecord* stored) {
    return stored != nullptr && wire::before(stored->header().word, order);
  };
  StoredRecord* previous = nullptr;
  if (precedes(in.early.back())) {
    previous = in.early.back();
  } else if (precedes(in.latest_early)) {
    previous = in.latest_early;
  }
  StoredRecord* next = previous != nullptr ? in.early.after(*previous) : in.early.front();
  while (precedes(next)) {
    previous = std::exchange(next, in.early.after(*next));
  }
  if (next != nullptr && next->header().word == order) {
    return false;
  }
  in.latest_early = &store(peer, record);
  if (previous != nullptr) {
    mem::List<StoredRecord>::insert_after(*previous, *in.latest_early);
  } else {
    in.early.push_front(*in.latest_early);
  }
  return true;
}

bool Receiver::accept_early(PeerState& peer) {
  Inbound& in = peer.in;
  while (!in.early.empty() && in.early.front()->header().word == in.next_order) {
    StoredRecord& stored = *in.early.pop_front();
    if (in.latest_early == &stored) {
      in.latest_early = nullptr;
    }
    if (!accept(peer, take(stored))) {
      return false;
    }
  }
  return true;
}

StoredRecord& Receiver::keep_unexpected(PeerState& peer, const wire::Record& record) {
  ++counters_.messages_unexpected;
  StoredRecord& stored = store(peer, record);
  unexpected_.add(stored);
  return stored;
}

bool Receiver::accept_long(PeerState& peer, const wire::Record& record) {
  Inbound& in = peer.in;
  const RecordType type = record.header.type;
  if (type == RecordType::message_part || in.missing_bytes != 0) {
    return type == RecordType::message_part && accept_part(peer, record);
  }
  if (type == RecordType::message_start) {
    const std::uint64_t length = record.fixed<wire::StartRecord>().length;
    const std::size_t here = record.payload_after<wire::StartRecord>().size();
    if (length <= here) {
      return false;
    }
    in.missing_bytes = length - here;
  }
  if (Operation* receive = match(peer, record)) {
    begin_long(record, *receive);
    continue_long(peer, type, *receive);
  } else {
    in.last_part = &keep_unexpected(peer, record);
  }
  return true;
}

bool Receiver::accept_part(PeerState& peer, const wire::Record& record) {
  Inbound& in = peer.in;
  const mem::Bytes piece = record.payload_after<wire::PartRecord>();
  if (piece.empty() || piece.size() > in.missing_bytes) {
    return false;
  }
  in.missing_bytes -= piece.size();
  if (in.receive == nullptr) {
    StoredRecord* part = &store(peer, record);
    std::exchange(in.last_part, part)->next_part = part;
    return true;
  }
  append(*in.receive, piece);
  if (in.missing_bytes == 0) {
    finish(*std::exchange(in.receive, nullptr));
  }
  return true;
}

void Receiver::begin_long(const wire::Record& first, Operation& receive) {
  receive.progress = 0;
  receive.length = first.fixed<wire::StartRecord>().length;
  if (first.header.type == RecordType::announce) {
    receive.remote_handle = first.fixed<wire::AnnounceRecord>().sender_handle;
  } else {
    append(receive, first.payload_after<wire::StartRecord>());
  }
}

// The rest of the message is still with the peer.
void Receiver::continue_long(PeerState& peer, RecordType first, Operation& receive) {
  if (first == RecordType::announce) {
    peer.in.transfers.push_back(receive);
    peer.in.pulls_due.push_back(receive);
    peer.connection.request_fill();
  } else {
    peer.in.receive = &receive;
  }
}

void Receiver::deliver_stored(StoredRecord& message, Operation& receive) {
  PeerState& peer = peers_[message.slot];
  const bool connected = message.incarnation == peer.incarnation;
  StoredRecord* part = message.next_part;
  receive.peer = peer.handle;
  receive.tag = message.tag();
  const wire::Record first = take(message);
  if (first.header.type == RecordType::message) {
    deliver_whole(first.payload_after<wire::MessageRecord>(), receive);
  } else {
    begin_long(first, receive);
    while (part != nullptr) {
      append(receive,
             take(*std::exchange(part, part->next_part)).payload_after<wire::PartRecord>());
    }
    if (first.header.type == RecordType::message_start && receive.progress == receive.length) {
      finish(receive);
    } else if (connected) {
      continue_long(peer, first.header.type, receive);
    } else {
      // Skipping it would pass the peer's later messages off as complete and in order.
      operations_.finish(receive, peer.ended_by);
    }
  }
  share_credit();
}

bool Receiver::handle_fragment(PeerState& peer, const wire::Record& record) {
  Operation* receive = operations_.find(record.header.word, peer.handle, Stage::pulling);
  if (receive == nullptr) [[unlikely]] {
    return false;
  }
  const std::uint64_t offset = record.fixed<wire::FragmentRecord>().offset;
  const mem::Bytes piece = record.payload_after<wire::FragmentRecord>();
  const std::uint64_t wanted = bytes_to_pull(*receive);
  if (piece.size() > wanted - receive->progress || offset > wanted - piece.size()) [[unlikely]] {
    return false;
  }
  mem::copy(receive->data + offset, piece);
  receive->progress += piece.size();
  if (receive->progress == wanted) {
    end_transfer(*receive);
    finish(*receive);
    // The application may not poll again for a long time, and the send is waiting.
    peer.connection.ack_now();
  }
  return true;
}

void Receiver::end_transfer(Operation& receive) {
  operations_.withdraw(receive);
  PeerOperations::remove(receive);
  OperationQueue::remove_if_linked(receive);
}

bool Receiver::handle_credit(PeerState& peer, const wire::Record& record) {
  if (record.header.type == RecordType::credit_return) {
    return credit_.take_back(peer, record.header.word);
  }
  credit_.request(peer);
  return true;
}

bool Receiver::fill(PeerState& peer) {
  transport::SendWindow& window = peer.connection.window();
  if (peer.grant_due) {
    if (!pack_bare(window, RecordType::credit_grant, peer.granted)) {
      return true;
    }
    peer.grant_due = false;
    peer.granted = 0;
  }
  if (peer.recall_due) {
    if (!pack_bare(window, RecordType::credit_recall)) {
      return true;
    }
    peer.recall_due = false;
  }
  while (Operation* receive = peer.in.pulls_due.front()) {
    const wire::PullRecord pull{
        wire::header_for<wire::PullRecord>(RecordType::pull, receive->remote_handle),
        bytes_to_pull(*receive), operations_.handle_of(*receive)};
    if (!pack(window, pull)) {
      return true;
    }
    OperationQueue::remove(*receive);
    operations_.expose(*receive, Stage::pulling);
    if (pull.length == 0) {
      end_transfer(*receive);
      finish(*receive);
      // No fragment will show that this arrived, so a drain must wait for its ack.
      peer.out.last_frame = window.newest_sequence();
    }
  }
  return false;
}

void Receiver::handle_ended(PeerState& peer, Status cause) {
  Inbound& in = peer.in;
  if (in.receive != nullptr) {
    operations_.finish(*std::exchange(in.receive, nullptr), cause);
  }
  while (Operation* receive = in.transfers.front()) {
    end_transfer(*receive);
    operations_.finish(*receive, cause);
  }
  while (Operation* receive = posted_.take_naming(slot_of(peer.handle))) {
    operations_.finish(*receive, cause);
  }
  while (StoredRecord* stored = in.early.pop_front()) {
    take(*stored);
  }
  in.latest_early = nullptr;
  in.missing_bytes = 0;
  credit_.close(peer);
  share_credit();
}

void Receiver::shut_down() {
  while (Operation* receive = posted_.take_naming(kAnySlot)) {
    operations_.finish(*receive, Status::closed);
  }
  while (StoredRecord* stored = unexpected_.take(Pattern::of(kAnyPeer, 0, kAnyTag))) {
    while (stored != nullptr) {
      take(*std::exchange(stored, stored->next_part));
    }
  }
}

}  // namespace tern::messaging
