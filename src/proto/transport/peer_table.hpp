#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <tern/address.hpp>
#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "mempool/object_pool.hpp"
#include "mempool/region.hpp"
#include "proto/transport/host.hpp"

namespace tern::transport {

/// Gives each address that a worker deals with a slot, and says whether a handle may be used.
///
/// A slot keeps its address while anything holds it, and after that until another address needs
/// it, so that a late error can still name its peer.
class PeerTable {
 public:
  /// Connection ids carry the slot in this many low bits.
  static constexpr unsigned kSlotBits = 24;

  PeerTable(std::size_t capacity, Random& random);

  [[nodiscard]] std::optional<Slot> find(const Address& address) const;
  /// Nothing when every slot is held.
  [[nodiscard]] std::optional<Slot> find_or_add(const Address& address);

  void hold(Slot slot);
  void release(Slot slot);

  /// A connection holds its slot, and each start and end of one changes the address's cookies.
  void note_opened(Slot slot);
  void note_ended(Slot slot);

  /// Proves that whoever returns it received a challenge at `address`, since the last time that a
  /// connection to there started or ended. So a replayed hello opens nothing.
  [[nodiscard]] std::uint64_t cookie(const Address& address, std::uint64_t connection_id) const;

  [[nodiscard]] const Address& address(Slot slot) const { return entries_[slot].address; }
  [[nodiscard]] Peer handle(Slot slot) const {
    return make_handle(slot, static_cast<std::uint32_t>(published(slot) >> kGenerationShift));
  }

  /// Sets what status() reports for the slot's current handle.
  void publish(Slot slot, Status status) { publish(handle(slot), status); }

  void prefetch(Slot slot) const { __builtin_prefetch(&published_[slot]); }

  /// `ok` if new sends to `peer` can be taken, else why not. Any thread may ask.
  [[nodiscard]] Status status(Peer peer) const {
    if (slot_of(peer) >= published_.size() || generation_of(peer) == 0) [[unlikely]] {
      return Status::invalid_peer;
    }
    const std::uint64_t word = published(slot_of(peer));
    return word >> kGenerationShift == generation_of(peer) ? static_cast<Status>(word & UINT8_MAX)
                                                           : Status::invalid_peer;
  }

 private:
  static constexpr unsigned kGenerationShift = 32;

  struct Entry : mem::Hook<> {
    Entry* next_in_bucket = nullptr;
    Address address;
    std::uint32_t holds = 0;
  };

  struct Bucket {
    Entry* first;
    std::uint64_t epoch;
  };

  [[nodiscard]] std::uint64_t published(Slot slot) const {
    return std::atomic_ref(published_[slot]).load(std::memory_order_relaxed);
  }
  void publish(Peer peer, Status status);
  [[nodiscard]] std::uint64_t keyed_hash(mem::Bytes bytes) const;
  [[nodiscard]] Bucket& bucket(const Address& address) const;
  [[nodiscard]] Slot index_of(const Entry& entry) const {
    return static_cast<Slot>(&entry - entries_.begin());
  }
  Entry* take_entry();

  // On a line of their own: app lcores read these at every send.
  alignas(mem::kCacheLine) mem::ZeroedArray<std::uint64_t> published_;
  alignas(mem::kCacheLine) mem::StableVector<Entry> entries_;
  mem::ZeroedArray<Bucket> buckets_;
  mem::List<Entry> unheld_;
  std::array<std::uint64_t, 2> key_;
};

}  // namespace tern::transport
