#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tern/operations.hpp>

#include "mempool/intrusive_list.hpp"
#include "mempool/object_pool.hpp"
#include "proto/transport/host.hpp"
#include "proto/wire/frame.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

struct ByTag {};
struct BySource {};

/// An ordered record that could not be used on arrival: it came early, or no receive was posted.
struct StoredRecord : mem::Hook<>, mem::Hook<ByTag>, mem::Hook<BySource> {
  struct Cell {
    Cell* next;
    std::array<std::byte, wire::kNextCreditBytes> bytes;
  };

  Cell* overflow = nullptr;
  /// The next record of the same message.
  StoredRecord* next_part = nullptr;
  transport::Slot slot = 0;
  /// Which of the slot's connections brought it.
  std::uint32_t incarnation = 0;
  std::array<std::byte, wire::kFirstCreditBytes> bytes;

  [[nodiscard]] wire::RecordHeader header() const {
    return mem::load<wire::RecordHeader>(bytes.data());
  }
  [[nodiscard]] Tag tag() const { return mem::load<wire::MessageRecord>(bytes.data()).tag; }
};

/// Copies of records, in cells of one credit each. Credit therefore measures this memory exactly,
/// and nothing can fragment it.
class RecordStore {
 public:
  static constexpr std::size_t kCellBytes = 128;

  explicit RecordStore(std::size_t cells) : cells_(kCellBytes, cells) {}

  /// The sender's credit guarantees the room.
  StoredRecord& store(const wire::Record& record);

  /// The record in one piece, valid until the next call even if it is freed. Only its first
  /// `needed` bytes are sure to be there.
  wire::Record read(const StoredRecord& stored, std::size_t needed = wire::kLargestFrame);
  void free(StoredRecord& stored);

  [[nodiscard]] std::size_t cells_in_use() const { return cells_.in_use(); }

 private:
  mem::BlockPool cells_;
  std::array<std::byte, wire::kLargestFrame + kCellBytes> taken_{};
};

static_assert(sizeof(StoredRecord) == RecordStore::kCellBytes);
static_assert(sizeof(StoredRecord::Cell) == RecordStore::kCellBytes);

}  // namespace tern::messaging
