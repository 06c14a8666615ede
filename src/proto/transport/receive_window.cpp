#include "proto/transport/receive_window.hpp"

#include <bit>
#include <cstring>

namespace tern::transport {

void ReceiveWindow::restart(std::uint32_t first) {
  if (bits_ != nullptr) {
    bitmaps_->give(bits_);
    bits_ = nullptr;
  }
  next_ = first;
}

[[gnu::noinline]] ReceiveWindow::Arrival ReceiveWindow::accept_irregular(std::uint32_t sequence) {
  if (wire::before(sequence, next_)) {
    return Arrival::duplicate;
  }
  if (sequence - next_ >= size_) {
    return Arrival::out_of_window;
  }
  if (bits_ == nullptr) {
    bits_ = static_cast<std::uint64_t*>(std::memset(bitmaps_->take(), 0, bitmap_bytes(size_)));
    end_ = next_;
  }
  if ((word(sequence) & bit(sequence)) != 0) {
    return Arrival::duplicate;
  }
  word(sequence) |= bit(sequence);
  if (!wire::before(sequence, end_)) {
    end_ = sequence + 1;
  }
  if (sequence != next_) {
    return Arrival::out_of_order;
  }
  for (; (word(next_) & bit(next_)) != 0; ++next_) {
    word(next_) &= ~bit(next_);
  }
  if (next_ == end_) {
    restart(next_);
  }
  return Arrival::in_order;
}

// The first sequence number from `from` on that is held, or missing; end_ if there is none.
std::uint32_t ReceiveWindow::find(std::uint32_t from, bool held) const {
  while (wire::before(from, end_)) {
    const std::uint64_t candidates = (held ? word(from) : ~word(from)) >> (from % 64);
    if (candidates != 0) {
      from += static_cast<std::uint32_t>(std::countr_zero(candidates));
      break;
    }
    from += 64 - (from % 64);
  }
  return wire::before(from, end_) ? from : end_;
}

ReceiveWindow::Ranges ReceiveWindow::ranges(std::span<wire::AckRange> out) const {
  if (bits_ == nullptr) {
    return {};
  }
  std::size_t count = 0;
  std::uint32_t position = next_;
  while (position != end_ && count < out.size()) {
    const std::uint32_t first = find(position, true);
    position = find(first, false);
    out[count++] = {static_cast<std::uint16_t>(first - next_),
                    static_cast<std::uint16_t>(position - next_)};
  }
  return {out.first(count), position == end_};
}

}  // namespace tern::transport
