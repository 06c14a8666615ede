#pragma once

#include <cstdint>

namespace tern::transport {

/// One connection's frames, for people to read. Most of it follows from the transmission counters.
struct Tally {
  /// `counter` is the peer's.
  void note_arrival(std::uint32_t counter) {
    const auto ahead = static_cast<std::int32_t>(counter - next_counter);
    ++received;
    if (ahead == 0) [[likely]] {
      ++next_counter;
    } else if (ahead > 0) {
      skipped += static_cast<std::uint32_t>(ahead);
      next_counter = counter + 1;
    } else if (ahead != -1 && late != skipped) {
      ++late;
    }
  }

  /// `low_bits` counts the frames sent, and wraps. Call this more often than it does.
  [[nodiscard]] std::uint64_t sent_given(std::uint32_t low_bits) const {
    return sent + (low_bits - static_cast<std::uint32_t>(sent));
  }

  std::uint64_t received = 0;
  std::uint32_t next_counter = 0;
  /// Frames of the peer's that a later one passed, and those of them that came after all.
  std::uint32_t skipped = 0;
  std::uint32_t late = 0;
  std::uint32_t resent = 0;
  std::uint64_t sent = 0;
};

}  // namespace tern::transport
