#include "proto/messaging/record_store.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

namespace tern::messaging {

StoredRecord& RecordStore::store(const wire::Record& record) {
  mem::Bytes left = record.bytes();
  const auto fill = [&left](auto& bytes) {
    const std::size_t size = std::min(left.size(), bytes.size());
    mem::copy(bytes.data(), left.first(size));
    left = left.subspan(size);
  };
  auto* stored = new (cells_.take()) StoredRecord;
  fill(stored->bytes);
  for (StoredRecord::Cell** link = &stored->overflow; !left.empty(); link = &(*link)->next) {
    *link = new (cells_.take()) StoredRecord::Cell;
    (*link)->next = nullptr;
    fill((*link)->bytes);
  }
  return *stored;
}

// Whole cells are copied, since that is faster than a copy of varying length.
wire::Record RecordStore::read(const StoredRecord& stored, std::size_t needed) {
  std::byte* out = std::ranges::copy(stored.bytes, taken_.data()).out;
  for (const StoredRecord::Cell* cell = stored.overflow;
       cell != nullptr && out < taken_.data() + needed; cell = cell->next) {
    out = std::ranges::copy(cell->bytes, out).out;
  }
  return {stored.header(), taken_.data()};
}

void RecordStore::free(StoredRecord& stored) {
  for (StoredRecord::Cell* cell = stored.overflow; cell != nullptr;) {
    cells_.give(std::exchange(cell, cell->next));
  }
  cells_.give(&stored);
}

}  // namespace tern::messaging
