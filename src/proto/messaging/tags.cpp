#include "proto/messaging/tags.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tern::messaging {

Tags::Tags(const Settings& settings, Operations& operations, Stash& stash, Intake& intake,
           Claims& claims, Counters& counters, std::uint64_t seed)
    : operations_(operations),
      stash_(stash),
      intake_(intake),
      claims_(claims),
      counters_(counters),
      posted_(settings.max_operations, seed),
      unexpected_(Stash::cells_in(settings), seed) {}

[[gnu::noinline]] bool Tags::match_unexpected(Operation& receive) {
  StoredRecord* message = unexpected_.find(Pattern::of(receive));
  if (message != nullptr) {
    unexpected_.remove(*message);
    intake_.deliver_stored(*message, receive);
    stash_.share_credit();
  }
  return message != nullptr;
}

void Tags::probe(Operation& probe, Status source) {
  StoredRecord* found =
      source != Status::invalid_peer ? unexpected_.find(Pattern::of(probe)) : nullptr;
  if (found == nullptr) {
    operations_.finish(probe, source == Status::ok ? Status::no_match : source, Delivery::not_sent);
    return;
  }
  const wire::Record record = stash_.read(*found);
  const wire::Message message(record);
  probe.peer = stash_.peer_of(*found).handle;
  probe.tag = message.subject();
  probe.length = message.length();
  probe.value = message.immediate();
  probe.flags = record.header.flags;
  if (probe.kind == OperationKind::claim) {
    unexpected_.remove(*found);
    probe.handle = static_cast<std::uint64_t>(claims_.add(*found));
  }
  operations_.finish(probe, Status::ok);
}

void Tags::withdraw(Operation& receive, Status status) {
  posted_.remove(receive);
  operations_.finish(receive, status, Delivery::not_sent);
}

mem::Bytes Tags::deliver_run(PeerState& peer, mem::Bytes records) {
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
    if (!wire::is_exactly(header, wire::RecordType::message, order) ||
        length > std::min<std::uint64_t>(records.size() - kFixed, receive.in.size()) ||
        cost > credit || receive.extended || !fits(tag)) {
      return false;
    }
    mem::copy(receive.in.start(), records.subspan(kFixed, length));
    operations_.finish_plain(receive, OperationKind::receive, from, tag, length);
    records = records.subspan(kFixed + length);
    credit -= cost;
    ++order;
    return true;
  });
  counters_.messages_received += order - std::exchange(peer.in.next_order, order);
  std::ignore = stash_.spend(peer, peer.outstanding - credit);
  return records;
}

void Tags::accept(PeerState& peer, const wire::Message& message) {
  if (Operation* receive = posted_.take({message.subject(), slot_of(peer.handle)})) {
    intake_.deliver(peer, message, *receive);
  } else {
    ++counters_.messages_unexpected;
    unexpected_.add(intake_.keep(peer, message));
  }
}

void Tags::fail_receives(transport::Slot source, Status cause) {
  while (Operation* receive = posted_.take_naming(source)) {
    operations_.finish(*receive, cause, Delivery::not_sent);
  }
}

void Tags::drop_messages() {
  while (StoredRecord* message = unexpected_.find(Pattern::of(kAnyPeer, 0, kAnyTag))) {
    unexpected_.remove(*message);
    stash_.drop(message);
  }
}

}  // namespace tern::messaging
