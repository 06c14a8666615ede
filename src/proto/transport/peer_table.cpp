#include "proto/transport/peer_table.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <algorithm>
#include <bit>

namespace tern::transport {

PeerTable::PeerTable(std::size_t capacity, Random& random)
    : published_(capacity),
      entries_(capacity),
      buckets_(std::bit_ceil(capacity)),
      key_{random.next(), random.next()} {}

std::uint64_t PeerTable::keyed_hash(mem::Bytes bytes) const {
  std::uint64_t hash = 0;
  crypto_shorthash_siphash24(reinterpret_cast<unsigned char*>(&hash),
                             reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                             reinterpret_cast<const unsigned char*>(key_.data()));
  return hash;
}

PeerTable::Bucket& PeerTable::bucket(const Address& address) const {
  return buckets_[keyed_hash(mem::bytes_of(address)) & (buckets_.size() - 1)];
}

std::uint64_t PeerTable::cookie(const Address& address, std::uint64_t connection_id) const {
  const std::array words{keyed_hash(mem::bytes_of(address)), connection_id, bucket(address).epoch};
  return keyed_hash(mem::bytes_of(words));
}

std::optional<Slot> PeerTable::find(const Address& address) const {
  for (const Entry* entry = bucket(address).first; entry != nullptr;
       entry = entry->next_in_bucket) {
    if (entry->address == address) {
      return index_of(*entry);
    }
  }
  return std::nullopt;
}

std::optional<Slot> PeerTable::find_or_add(const Address& address) {
  if (const std::optional<Slot> slot = find(address)) {
    return slot;
  }
  Entry* entry = take_entry();
  if (entry == nullptr) {
    return std::nullopt;
  }
  entry->address = address;
  entry->next_in_bucket = std::exchange(bucket(address).first, entry);
  unheld_.push_back(*entry);
  const Slot slot = index_of(*entry);
  // Generations start at random, so that one worker refuses another's handles.
  const auto previous = published(slot) != 0 ? generation_of(handle(slot))
                                             : static_cast<std::uint32_t>(cookie(address, 0));
  publish(make_handle(slot, std::max(previous + 1, 1U)), Status::closed);
  return slot;
}

PeerTable::Entry* PeerTable::take_entry() {
  if (!entries_.full()) {
    return &entries_.emplace_back();
  }
  Entry* oldest = unheld_.pop_front();
  if (oldest != nullptr) {
    Entry** link = &bucket(oldest->address).first;
    while (*link != oldest) {
      link = &(*link)->next_in_bucket;
    }
    *link = oldest->next_in_bucket;
  }
  return oldest;
}

void PeerTable::hold(Slot slot) {
  if (entries_[slot].holds++ == 0) {
    mem::List<Entry>::remove(entries_[slot]);
  }
}

void PeerTable::release(Slot slot) {
  if (--entries_[slot].holds == 0) {
    unheld_.push_back(entries_[slot]);
  }
}

void PeerTable::note_opened(Slot slot) {
  hold(slot);
  ++bucket(address(slot)).epoch;
  publish(slot, Status::ok);
}

void PeerTable::note_ended(Slot slot) {
  ++bucket(address(slot)).epoch;
  release(slot);
}

void PeerTable::publish(Peer peer, Status status) {
  std::atomic_ref(published_[slot_of(peer)])
      .store(std::uint64_t{generation_of(peer)} << kGenerationShift |
                 static_cast<std::uint8_t>(status),
             std::memory_order_relaxed);
}

}  // namespace tern::transport
