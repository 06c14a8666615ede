// Adds records to a send window.
#pragma once

#include <cstdint>

#include "mempool/bytes.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/transport/send_window.hpp"
#include "proto/wire/record.hpp"

namespace tern::messaging {

/// Packs a record, with a copy of its payload. False when the window is full.
template <class Fixed>
[[nodiscard, gnu::always_inline]] inline bool pack(transport::SendWindow& window,
                                                   const Fixed& fixed, mem::Bytes payload = {}) {
  std::byte* space = window.append(sizeof fixed + payload.size());
  if (space == nullptr) [[unlikely]] {
    return false;
  }
  mem::store_words(space, fixed);
  mem::copy(space + sizeof fixed, payload);
  return true;
}

[[nodiscard]] inline bool pack_bare(transport::SendWindow& window, wire::RecordType type,
                                    std::uint32_t word = 0) {
  return pack(window, wire::header_for<wire::BareRecord>(type, word));
}

/// Why a record could not be added.
enum class Blocked : std::uint8_t { no, by_window, by_credit, by_peer, by_datatype };

/// Adds a record whose payload is `header` and then the operation's next `size` bytes, and counts
/// those as sent. If two such records could not share a frame, the bytes are sent from where they
/// are.
template <class Fixed>
[[nodiscard, gnu::always_inline]] inline Blocked pack_from(transport::SendWindow& window,
                                                           const Fixed& fixed, mem::Bytes header,
                                                           Operation& operation, std::size_t size) {
  const std::size_t before_data = sizeof fixed + header.size();
  const mem::Bytes in_place = 2 * (before_data + size) > window.body_limit() &&
                                      operation.owner != Operation::Owner::detached
                                  ? operation.out.in_place(operation.sent, size)
                                  : mem::Bytes{};
  const bool borrow = !in_place.empty();
  // The application may write to a region while a peer reads it.
  const bool is_steady = operation.owner != Operation::Owner::peer;
  std::byte* space = borrow ? window.append_borrowing(before_data, in_place, is_steady)
                            : window.space(before_data + size).data();
  if (space == nullptr) [[unlikely]] {
    return Blocked::by_window;
  }
  mem::store_words(space, fixed);
  mem::copy(space + sizeof fixed, header);
  if (borrow) {
    operation.borrowed = true;
  } else if (operation.out.read(operation.sent, {space + before_data, size})) [[likely]] {
    window.commit(before_data + size);
  } else {
    return Blocked::by_datatype;
  }
  operation.sent += size;
  operation.frame = window.newest_sequence();
  return Blocked::no;
}

}  // namespace tern::messaging
