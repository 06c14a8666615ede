// Operations, from the worker to the services.
#include "proto/messaging/endpoint.hpp"

#include <algorithm>
#include <utility>

namespace tern::messaging {
namespace {

std::uint32_t seed_from(transport::Random& random) {
  return static_cast<std::uint32_t>(random.next());
}

}  // namespace

Endpoint::Endpoint(const transport::Options& options, transport::Scheduler& scheduler,
                   transport::Random& random, MbufAllowance& allowance)
    : peers_(options.settings.max_peers),
      transport_(options, scheduler, random, *this, counters_),
      stash_(options.settings, peers_, transport_.peers()),
      operations_(options.settings, scheduler, peers_, stash_, *this, counters_, seed_from(random)),
      sender_(options.settings, operations_, counters_),
      sequencer_(stash_),
      puller_(options, scheduler, peers_, operations_, counters_),
      intake_(operations_, stash_, sender_, puller_, counters_, random),
      claims_(operations_, stash_, intake_),
      lender_(options.link.max_frame, allowance),
      flusher_(operations_, peers_),
      streams_(operations_, stash_, lender_),
      tags_(options.settings, operations_, stash_, intake_, claims_, counters_, random.next()),
      handlers_(operations_, stash_, sender_, intake_, claims_, lender_, counters_),
      remote_memory_(options.settings.max_regions, peers_, operations_, stash_, sender_, intake_,
                     handlers_, counters_),
      events_(options.settings.max_peers, peers_, transport_.peers(), operations_),
      random_(random),
      copiers_(UINT8_MAX) {}

Endpoint::Connected Endpoint::connect(const Address& address) {
  const std::optional<std::uint8_t> rail = transport::nearest_rail(options().rails, address);
  if (!rail) {
    return {Status::invalid_argument};
  }
  const transport::Connection* connection = transport_.connect(address, *rail);
  if (connection == nullptr) {
    return {Status::too_many_peers};
  }
  PeerState& peer = peers_[connection->slot()];
  if (peer.draining.closing) {
    return {Status::try_again};
  }
  if (!std::exchange(peer.held_by_application, true)) {
    transport_.peers().hold(connection->slot());
  }
  return {Status::ok, peer.handle};
}

PeerState* Endpoint::find(Peer peer) const {
  return peer_table().status(peer) != Status::invalid_peer ? &peers_[slot_of(peer)] : nullptr;
}

void Endpoint::send(std::span<const Send> burst) {
  while (!burst.empty()) {
    const Send& first = burst.front();
    std::size_t taken = 1;
    if (const Status status = peer_table().status(first.to); status == Status::ok) [[likely]] {
      taken = sender_.send(peers_[slot_of(first.to)], burst);
    } else {
      operations_.note_loss(find(first.to), first.to, status);
      Operations::describe_plain(completions().push(), OperationKind::send, first.to,
                                 {first.user, first.tag, first.data.size()}, status,
                                 Delivery::not_sent);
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
      operations_.note_loss(find(to), to, status);
      taken = 1;
    }
  }
  return done;
}

Status Endpoint::status_as_source(Peer peer) const {
  const Status status = peer == kAnyPeer ? Status::ok : peer_table().status(peer);
  // A peer that we are closing takes no more sends, but may still be sending.
  return status == Status::closed && peers_[slot_of(peer)].has_connection() ? Status::ok : status;
}

void Endpoint::receive(std::span<const Receive> burst) {
  Peer from = kAnyPeer;
  Status source = Status::ok;
  const bool may_match = tags_.has_messages();
  const auto waits = [&](const Receive& wanted) {
    if (wanted.from != from) {
      from = wanted.from;
      source = status_as_source(from);
    }
    __builtin_prefetch(wanted.buffer.data(), 1, 2);
    return source == Status::ok && !(may_match && tags_.has_message_for(wanted));
  };
  while (!burst.empty()) {
    std::size_t count = 0;
    for (; count < burst.size() && waits(burst[count]); ++count) {
    }
    tags_.post_waiting(burst.first(count));
    if (count < burst.size()) {
      tags_.post(operations_.start(burst[count++]), source);
    }
    burst = burst.subspan(count);
  }
}

transport::Connection* Endpoint::pack_at_once(const Command& command) {
  if (!can_pack_at_once(command.kind) || peer_table().status(command.peer) != Status::ok)
      [[unlikely]] {
    return nullptr;
  }
  PeerState& peer = peers_[slot_of(command.peer)];
  return sender_.pack_at_once(peer, command) ? &peer.connection : nullptr;
}

Endpoint::Start Endpoint::start(const Command& command, Completion* immediate) {
  if (transport::Connection* connection = pack_at_once(command)) [[likely]] {
    connection->schedule_packed();
    return Start::running;
  }
  return command.copied ? start_copied(command) : start_whole(command, immediate);
}

[[gnu::noinline, gnu::flatten, gnu::hot]] Endpoint::Start Endpoint::start_whole(
    const Command& command, Completion* immediate) {
  Operation& operation = operations_.start(command.kind, command.peer, command.user);
  operations_.address(operation, command, immediate);
  if (describe(operation, command)) [[likely]] {
    route(operation, command);
  } else {
    fail_to_start(operation, command);
  }
  return immediate != nullptr && operations_.stop_capturing(operation) ? Start::completed
                                                                       : Start::running;
}

// The peer must not be left waiting for the claim or the call that this has used up.
[[gnu::noinline]] void Endpoint::fail_to_start(Operation& operation, const Command& command) {
  claims_.decline(command.claim);
  if (PeerState* peer = find(command.peer);
      peer != nullptr && command.kind == OperationKind::reply) {
    sender_.answer(*peer, command.subject, Status::abandoned);
  }
  operations_.finish(operation, Status::datatype_failed,
                     command.claim != kNoClaim ? Delivery::unknown : Delivery::not_sent);
  stash_.share_credit();
}

[[gnu::noinline, gnu::flatten, gnu::hot]] Endpoint::Start Endpoint::start_copied(
    const Command& command) {
  if (const Status status = peer_table().status(command.peer); status != Status::ok) [[unlikely]] {
    operations_.note_loss(find(command.peer), command.peer, status);
    return Start::running;
  }
  PeerState& peer = peers_[slot_of(command.peer)];
  if (!operations_.can_detach()) {
    return Start::no_room;
  }
  Operation& operation = operations_.start(command.kind, command.peer, 0);
  operations_.detach(operation);
  describe(operation, command);
  sender_.post(peer, operation);
  return Start::running;
}

const Copier* Endpoint::copier_for(const Layout& layout) const {
  return layout.memory == MemoryKind::host ? nullptr
                                           : &copiers_[std::to_underlying(layout.memory) - 1];
}

// False if a packer refused to start.
inline bool Endpoint::describe(Operation& operation, const Command& command) const {
  operation.tag = command.subject;
  operation.detail = command.detail;
  operation.flags = command.flags;
  operation.set_header(command.header);
  if ((command.source != nullptr &&
       !operation.out.open(*command.source, copier_for(*command.source), false)) ||
      (command.target != nullptr &&
       !operation.in.open(*command.target, copier_for(*command.target), true))) [[unlikely]] {
    return false;
  }
  operation.length = operation.out.size();
  if (operation.is_remote_access()) {
    const wire::GetHeader get{operation.in.size()};
    const mem::Bytes header =
        command.kind == OperationKind::get ? mem::bytes_of(get) : command.header;
    mem::copy(operation.own_header.data(), header);
    operation.set_header(std::span(operation.own_header).first(header.size()));
    if (command.kind == OperationKind::atomic) {
      operation.in.open(&operation.value, sizeof operation.value);
    }
  } else if (command.kind == OperationKind::call) {
    operation.detail = operation.in.size();
  } else if (command.kind == OperationKind::reply) {
    operation.remote_ticket = std::exchange(operation.tag, 0);
  }
  return true;
}

inline void Endpoint::route(Operation& operation, const Command& command) {
  if (operation.is_outbound()) {
    if (const Status status = peer_table().status(command.peer); status == Status::ok) [[likely]] {
      sender_.post(peers_[slot_of(command.peer)], operation);
    } else {
      operations_.finish(operation, status, Delivery::not_sent);
    }
  } else if (command.kind == OperationKind::receive && command.claim == kNoClaim) {
    tags_.post(operation, status_as_source(command.peer));
  } else if (command.kind == OperationKind::receive) {
    operation.discarding = command.target == nullptr;
    claims_.redeem(command.claim, operation);
    stash_.share_credit();
  } else if (command.kind == OperationKind::probe || command.kind == OperationKind::claim) {
    tags_.probe(operation, status_as_source(command.peer));
  } else if (command.kind == OperationKind::flush || command.kind == OperationKind::close) {
    route_control(operation, static_cast<CloseMode>(std::exchange(operation.tag, 0)));
  } else if (PeerState* peer = find(command.peer)) {
    operation.wait_all = std::exchange(operation.tag, 0) != 0;
    streams_.post(*peer, operation);
    stash_.share_credit();
  } else {
    operations_.finish(operation, Status::invalid_peer, Delivery::not_sent);
  }
}

[[gnu::noinline]] void Endpoint::route_control(Operation& operation, CloseMode mode) {
  const bool is_flush = operation.kind == OperationKind::flush;
  PeerState* peer = find(operation.peer);
  if (operation.peer == kAnyPeer) {
    is_flush ? flusher_.flush_all(operation) : close_all(mode, operation);
  } else if (peer == nullptr) {
    operations_.finish(operation, Status::invalid_peer, Delivery::not_sent);
  } else if (is_flush) {
    flusher_.flush(*peer, operation);
  } else {
    if (std::exchange(peer->held_by_application, false)) {
      transport_.peers().release(slot_of(peer->handle));
    }
    peer->has_connection() ? flusher_.close(*peer, mode, &operation)
                           : flusher_.report(*peer, operation);
  }
}

void Endpoint::close_all(CloseMode mode, Operation& close) {
  transport_.stop_accepting();
  for (PeerState& peer : peers_) {
    if (peer.has_connection()) {
      flusher_.close(peer, mode, nullptr);
    }
  }
  closing_ = &close;
  finish_closing_if_done();
}

[[gnu::noinline]] void Endpoint::finish_closing_if_done() {
  if (closing_ == nullptr || connections_ != 0 || !handlers_.is_idle() || !events_.is_idle()) {
    return;
  }
  tags_.fail_receives(kAnySlot, Status::closed);
  tags_.drop_messages();
  claims_.drop_all();
  for (PeerState& peer : peers_) {
    streams_.drop_bytes(peer);
  }
  flusher_.report_all(*std::exchange(closing_, nullptr));
}

void Endpoint::act(const Action& action) {
  if (action.cancels()) {
    Operation* operation = operations_.find_by_request(action.subject);
    if (operation != nullptr &&
        (action.kind == Action::Kind::cancel || operation->is_unmatched())) {
      cancel(*operation, Status::cancelled);
    }
  } else if (action.kind == Action::Kind::decline) {
    claims_.decline(Claim{action.subject});
    stash_.share_credit();
  } else if (action.kind == Action::Kind::peer_event_seen) {
    events_.note_seen(action.peer);
    finish_closing_if_done();
  } else if (action.peer == kAnyPeer) {
    sender_.fence_all();
  } else if (PeerState* peer = find(action.peer)) {
    action.kind == Action::Kind::fence
        ? sender_.fence(*peer)
        : sender_.answer(*peer, action.subject, Status::unknown_handler);
  }
}

void Endpoint::cancel(Operation& operation, Status status) {
  PeerState* peer = find(operation.peer);
  if (operation.kind == OperationKind::flush) {
    flusher_.withdraw(operation, status);
  } else if (operation.is_unmatched()) {
    tags_.withdraw(operation, status);
  } else if (operation.kind == OperationKind::receive) {
    intake_.end(*peer, operation, status);
  } else if (operation.is_outbound()) {
    sender_.give_up(*peer, operation, status);
  } else {
    streams_.withdraw(*peer, operation, status);
  }
  stash_.share_credit();
  if (peer != nullptr) {
    flusher_.check(*peer);
  }
}

void Endpoint::take_back(std::size_t arrivals, std::span<void* const> holds) {
  handlers_.take_back(arrivals, holds);
  stash_.share_credit();
  finish_closing_if_done();
}

std::optional<MemoryKind> Endpoint::add_memory_kind(const Copier& copier) {
  if (copiers_.full()) {
    return std::nullopt;
  }
  copiers_.emplace_back(copier);
  return static_cast<MemoryKind>(copiers_.size());
}

std::optional<Key> Endpoint::add_region(const Layout& memory, Rights rights,
                                        std::optional<Key> wanted) {
  return remote_memory_.add({.start = static_cast<std::byte*>(memory.base),
                             .size = memory.count,
                             .copier = copier_for(memory),
                             .rights = rights},
                            wanted ? *wanted : remote_memory_.make_key(random_.next()));
}

bool Endpoint::remove_region(Key key) {
  const bool removed = remote_memory_.remove(key);
  stash_.share_credit();
  return removed;
}

void Endpoint::follow(const Settings& settings) {
  transport_.follow(settings);
  puller_.follow(options());
  sender_.set_eager_limit(settings.eager_limit);
  for (PeerState& peer : peers_) {
    sender_.limit_packing(peer);
  }
}

void Endpoint::count_mbufs(mem::Census& census, bool has_attachments) const {
  lender_.count_mbufs(census);
  for (std::size_t slot = 0; has_attachments && slot < peers_.size(); ++slot) {
    peers_[slot].connection.window().for_each_sent([&](const transport::SendFrame& frame) {
      census.add_segment(mem::Census::attached, frame.attachment);
    });
  }
}

Counters Endpoint::counters() const {
  Counters counters = counters_;
  counters.eager_bytes_held = stash_.cells_in_use() * RecordStore::kCellBytes;
  return counters;
}

std::size_t Endpoint::objects_in_use() const {
  return operations_.in_use() + transport_.buffers_in_use() + stash_.cells_in_use() +
         lender_.in_use() + tags_.plain_waiting();
}

}  // namespace tern::messaging
