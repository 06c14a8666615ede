// Adds records to a send window.
#pragma once

#include <cstdint>

#include "mempool/bytes.hpp"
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

/// Like pack(), for a payload that stays put until it is acknowledged. One that could not share
/// its frame with another like it is sent from where it is.
template <class Fixed>
[[nodiscard, gnu::always_inline]] inline bool pack_or_borrow(transport::SendWindow& window,
                                                             const Fixed& fixed,
                                                             mem::Bytes payload) {
  if (2 * (sizeof fixed + payload.size()) <= window.body_limit()) {
    return pack(window, fixed, payload);
  }
  std::byte* space = window.append_borrowing(sizeof fixed, payload);
  if (space != nullptr) {
    mem::store_words(space, fixed);
  }
  return space != nullptr;
}

[[nodiscard]] inline bool pack_bare(transport::SendWindow& window, wire::RecordType type,
                                    std::uint32_t word = 0) {
  return pack(window, wire::header_for<wire::RecordHeader>(type, word));
}

}  // namespace tern::messaging
