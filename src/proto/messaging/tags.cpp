#include "proto/messaging/tags.hpp"

#include <tuple>
#include <utility>

namespace tern::messaging {

// The plain messages at the start of a frame's records, for as long as each is the next in order
// and paid for. Its fields are whole words, so that one that is spilled reads back at once.
struct Tags::MessageRun {
  static constexpr std::size_t kFixed = sizeof(wire::MessageRecord);

  /// Places the next one if it belongs to this receive, and fits.
  [[gnu::always_inline]] bool deliver(const PostedReceives& posted, const Pattern& wanted,
                                      std::span<std::byte> buffer) {
    if (records.size() < kFixed) [[unlikely]] {
      return false;
    }
    const auto header = mem::load<wire::RecordHeader>(records.data());
    const std::size_t size = header.size;
    const std::uint32_t cost = wire::credit_cost(size);
    tag = mem::load<Tag>(&records[sizeof header]);
    length = size - kFixed;
    if (!wire::is_exactly(header, wire::RecordType::message, static_cast<std::uint32_t>(order)) ||
        size > records.size() || length > buffer.size() || cost > credit ||
        !wanted.matches({tag, source}) || posted.may_have_passed(tag)) [[unlikely]] {
      return false;
    }
    mem::copy(buffer.data(), records.subspan(kFixed, length));
    records = records.subspan(size);
    credit -= cost;
    ++order;
    return true;
  }

  mem::Bytes records;
  transport::Slot source;
  std::uint64_t order;
  std::uint64_t credit;
  /// Of the latest.
  Tag tag = 0;
  std::size_t length = 0;
};

Tags::Tags(const Settings& settings, Operations& operations, Stash& stash, Intake& intake,
           Claims& claims, Counters& counters, std::uint64_t seed)
    : operations_(operations),
      stash_(stash),
      intake_(intake),
      claims_(claims),
      counters_(counters),
      posted_(settings.max_operations, seed),
      plain_(settings.max_operations),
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
  const wire::Record record = stash_.read_envelope(*found);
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

Operation& Tags::take_plain() {
  Operation& receive = operations_.start(plain_.first().front());
  plain_.remove_first(1);
  return receive;
}

[[gnu::noinline]] void Tags::list_plain() {
  while (!plain_.empty()) {
    posted_.add(take_plain());
  }
}

[[gnu::noinline, gnu::flatten, gnu::hot]] Tags::MessageRun Tags::deliver_to_listed(Peer from,
                                                                                   MessageRun run) {
  Operation* receive = nullptr;
  while ((receive = posted_.next_in_order()) != nullptr && receive->in.is_plain() &&
         run.deliver(posted_, Pattern::of(*receive), {receive->in.start(), receive->in.size()})) {
    posted_.remove(*receive);
    if (const Operation* next = posted_.next_in_order()) {
      operations_.prefetch(*next);
    }
    receive->peer = from;
    receive->tag = run.tag;
    receive->length = run.length;
    operations_.finish(*receive, Status::ok);
  }
  return run;
}

mem::Bytes Tags::deliver_run(PeerState& peer, mem::Bytes records) {
  if (peer.in.missing_bytes != 0 || !peer.in.early.empty() || posted_.has_passed_any_masked())
      [[unlikely]] {
    return records;
  }
  const Peer from = peer.handle;
  MessageRun run{records, slot_of(from), peer.in.next_order, peer.outstanding};
  if (posted_.next_in_order() != nullptr) {
    run = deliver_to_listed(from, run);
  }
  for (bool more = posted_.next_in_order() == nullptr; more && !plain_.empty();) {
    const std::span<const Receive> waiting = plain_.first();
    Completion* end = operations_.completions().end();
    auto next = waiting.begin();
    for (; next != waiting.end() &&
           run.deliver(posted_, Pattern::of(next->from, next->tag, next->mask), next->buffer);
         ++next) {
      Operations::describe_plain(*end++, OperationKind::receive, from,
                                 {next->user, run.tag, run.length}, Status::ok,
                                 Delivery::delivered);
    }
    operations_.completions().set_end(end);
    plain_.remove_first(static_cast<std::size_t>(next - waiting.begin()));
    more = next == waiting.end() && !run.records.empty();
  }
  counters_.messages_received +=
      run.order - std::exchange(peer.in.next_order, static_cast<std::uint32_t>(run.order));
  std::ignore = stash_.spend(peer, static_cast<std::uint32_t>(peer.outstanding - run.credit));
  return run.records;
}

Operation* Tags::take_receive(MatchKey message) {
  Operation* found = posted_.take(message);
  while (found == nullptr && !plain_.empty()) {
    Operation& next = take_plain();
    if (Pattern::of(next).matches(message)) {
      return &next;
    }
    posted_.add_passed(next);
  }
  return found;
}

void Tags::accept(PeerState& peer, const wire::Message& message) {
  if (Operation* receive = take_receive({message.subject(), slot_of(peer.handle)})) {
    intake_.deliver(peer, message, *receive);
  } else {
    ++counters_.messages_unexpected;
    unexpected_.add(intake_.keep(peer, message));
  }
}

void Tags::fail_receives(transport::Slot source, Status cause) {
  list_plain();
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
