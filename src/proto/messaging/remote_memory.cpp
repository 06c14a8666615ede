#include "proto/messaging/remote_memory.hpp"

#include <atomic>

namespace tern::messaging {
namespace {

using Op = Atomic::Op;

// A CPU atomic, so that the application's own atomics on the same word agree with it.
template <class Word>
std::uint64_t apply(const wire::AtomicHeader& atomic, std::byte* address) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(address));
  const auto operand = static_cast<Word>(atomic.operand);
  auto expected = static_cast<Word>(atomic.expected);
  switch (static_cast<Op>(atomic.op)) {
    case Op::add:
      return word.fetch_add(operand);
    case Op::bit_and:
      return word.fetch_and(operand);
    case Op::bit_or:
      return word.fetch_or(operand);
    case Op::bit_xor:
      return word.fetch_xor(operand);
    case Op::swap:
      return word.exchange(operand);
    case Op::compare_swap:
      word.compare_exchange_strong(expected, operand);
      break;
  }
  return expected;
}

// Calls `end` for each operation in the list that uses the region.
template <class End>
void end_users(const PeerOperations& list, const Region& region, End end) {
  for (Operation* next = list.front(); next != nullptr;) {
    Operation& operation = *std::exchange(next, list.after(*next));
    if (operation.region == &region) {
      end(operation);
    }
  }
}

}  // namespace

RemoteMemory::RemoteMemory(std::size_t max_regions, PeerStates& peers, Operations& operations,
                           Stash& stash, Sender& sender, Intake& intake, const Handlers& handlers,
                           Counters& counters)
    : peers_(peers),
      operations_(operations),
      stash_(stash),
      sender_(sender),
      intake_(intake),
      handlers_(handlers),
      counters_(counters),
      max_regions_(max_regions),
      pool_(max_regions),
      by_index_(std::size_t{1} << kIndexBits) {}

// A table that is full has no free key, and add() then refuses anyway.
Key RemoteMemory::make_key(std::uint64_t secret) const {
  for (std::size_t tries = 0; tries < by_index_.size() && !is_free(Key{secret}); ++tries) {
    secret += pool_.in_use() | 1U;
  }
  return Key{secret};
}

std::optional<Key> RemoteMemory::add(Region region, Key key) {
  if (pool_.in_use() == max_regions_) {
    return std::nullopt;
  }
  place_of(key) = pool_.make(region);
  return place_of(key)->key = key;
}

Region* RemoteMemory::find(Key key) const {
  Region* region = place_of(key);
  return region != nullptr && region->key == key ? region : nullptr;
}

bool RemoteMemory::remove(Key key) {
  Region* region = find(key);
  if (region == nullptr) {
    return false;
  }
  for (PeerState* peer = peers_.begin(); region->users != 0; ++peer) {
    end_users(peer->in.transfers, *region,
              [&](Operation& put) { intake_.end(*peer, put, Status::bad_key); });
    end_users(peer->out.active, *region,
              [&](Operation& get) { sender_.give_up(*peer, get, Status::bad_key); });
  }
  place_of(key) = nullptr;
  pool_.free(region);
  return true;
}

bool RemoteMemory::accept(PeerState& peer, const wire::Message& message) {
  if (message.type() == wire::RecordType::put) {
    return accept_put(peer, message);
  }
  return message.length() == 0 && message.ticket() != 0 &&
         (message.type() == wire::RecordType::get ? accept_get(peer, message)
                                                  : accept_atomic(peer, message));
}

Region* RemoteMemory::admit(PeerState& peer, const wire::Message& message, bool Rights::* right,
                            std::uint64_t length) {
  Region* region = find(Key{message.subject()});
  if (region == nullptr) [[unlikely]] {
    intake_.refuse(peer, message, Status::bad_key);
  } else if (!(region->rights.*right)) [[unlikely]] {
    intake_.refuse(peer, message, Status::access_denied);
  } else if (length > region->size || message.detail() > region->size - length) [[unlikely]] {
    intake_.refuse(peer, message, Status::out_of_bounds);
  } else {
    return region;
  }
  return nullptr;
}

Operation* RemoteMemory::start_access(PeerState& peer, OperationKind kind, Region& region) {
  Operation* operation = operations_.start_for(peer, kind);
  if (operation != nullptr) {
    operation->region = &region;
    ++region.users;
  }
  return operation;
}

bool RemoteMemory::accept_put(PeerState& peer, const wire::Message& message) {
  const bool notifies = !message.header().empty();
  if (notifies && message.header().size() != sizeof(wire::PutHeader)) {
    return false;
  }
  Region* region = admit(peer, message, &Rights::write, message.length());
  if (region == nullptr) {
    return true;
  }
  if (notifies &&
      !handlers_.is_known(mem::load<wire::PutHeader>(message.header().data()).handler)) {
    intake_.refuse(peer, message, Status::unknown_handler);
    return true;
  }
  std::byte* place = region->start + message.detail();
  if (message.is_whole() && region->copier == nullptr && !notifies) [[likely]] {
    mem::copy(place, message.data());
    ++counters_.remote_writes;
    sender_.answer(peer, message.ticket(), Status::ok);
    return true;
  }
  Operation* put = start_access(peer, OperationKind::receive, *region);
  if (put == nullptr ||
      !put->in.open(Layout::contiguous(place, message.length()), region->copier, true)) {
    return false;
  }
  put->stored = notifies ? &stash_.store(peer, message.record()) : nullptr;
  intake_.deliver(peer, message, *put);
  return true;
}

bool RemoteMemory::accept_get(PeerState& peer, const wire::Message& message) {
  if (message.header().size() != sizeof(wire::GetHeader)) {
    return false;
  }
  const std::uint64_t length = mem::load<wire::GetHeader>(message.header().data()).length;
  Region* region = admit(peer, message, &Rights::read, length);
  if (region == nullptr) {
    return true;
  }
  const std::byte* place = region->start + message.detail();
  if (region->copier == nullptr &&
      Sender::try_answer(peer, message.ticket(), wire::Outcome::ok, {place, length}, true)) {
    ++counters_.remote_reads;
    return true;
  }
  Operation* reply = start_access(peer, OperationKind::reply, *region);
  if (reply == nullptr ||
      !reply->out.open(Layout::contiguous(place, length), region->copier, false)) {
    return false;
  }
  reply->remote_ticket = message.ticket();
  reply->detail = length;
  sender_.post(peer, *reply);
  peer.connection.request_fill();
  return true;
}

bool RemoteMemory::accept_atomic(PeerState& peer, const wire::Message& message) {
  if (message.header().size() != sizeof(wire::AtomicHeader)) {
    return false;
  }
  const auto atomic = mem::load<wire::AtomicHeader>(message.header().data());
  if ((atomic.bytes != 4 && atomic.bytes != 8) || static_cast<Op>(atomic.op) > Op::compare_swap) {
    return false;
  }
  const Region* region = admit(peer, message, &Rights::atomic, atomic.bytes);
  if (region == nullptr) {
    return true;
  }
  std::byte* place = region->start + message.detail();
  if ((reinterpret_cast<std::uintptr_t>(place) & (atomic.bytes - 1U)) != 0) {
    intake_.refuse(peer, message, Status::misaligned);
    return true;
  }
  const std::uint64_t found =
      atomic.bytes == 4 ? apply<std::uint32_t>(atomic, place) : apply<std::uint64_t>(atomic, place);
  ++(atomic.fetch != 0 ? counters_.remote_reads : counters_.remote_writes);
  sender_.answer(peer, message.ticket(), Status::ok, true,
                 mem::bytes_of(found).first(atomic.fetch != 0 ? atomic.bytes : 0));
  return true;
}

}  // namespace tern::messaging
