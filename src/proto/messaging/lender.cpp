#include "proto/messaging/lender.hpp"

#include <memory>
#include <new>

namespace tern::messaging {

Lender::Lender(std::size_t max_frame, MbufAllowance& allowance)
    : copy_bytes_((max_frame + mem::kCacheLine) / mem::kCacheLine * mem::kCacheLine),
      holds_(sizeof(Hold) + copy_bytes_, 3 * kMaxLoans),
      allowance_(allowance) {}

Lender::~Lender() {
  while (Hold* hold = out_.front()) {
    free(*hold);
  }
}

Lender::Hold& Lender::make_hold() {
  Hold& hold = *new (holds_.take()) Hold;
  out_.push_back(hold);
  return hold;
}

Lender::Lent Lender::lend_anew(mem::Bytes bytes) {
  if (frame_ != nullptr && frame_->mbuf != nullptr && allowance_.left != 0 && is_in_frame(bytes)) {
    --allowance_.left;
    frame_hold_ = &make_hold();
    frame_hold_->mbuf = mem::Mbuf::share(frame_->mbuf);
    ++frame_hold_->users;
    return {bytes.data(), frame_hold_};
  }
  if (copy_hold_ == nullptr || bytes.size() > copy_bytes_ - copy_hold_->copied) {
    copy_hold_ = &make_hold();
  }
  std::byte* copy = reinterpret_cast<std::byte*>(copy_hold_ + 1) + copy_hold_->copied;
  mem::copy(copy, bytes);
  copy_hold_->copied += static_cast<std::uint32_t>(bytes.size());
  ++copy_hold_->users;
  return {copy, copy_hold_};
}

void Lender::count_mbufs(mem::Census& census) const {
  for (const Hold* hold = out_.front(); hold != nullptr; hold = out_.after(*hold)) {
    census.add(mem::Census::lent, hold->mbuf.get());
  }
}

void Lender::free(Hold& hold) {
  allowance_.left += hold.mbuf ? 1 : 0;
  if (copy_hold_ == &hold) {
    copy_hold_ = nullptr;
  }
  mem::List<Hold>::remove(hold);
  std::destroy_at(&hold);
  holds_.give(&hold);
}

}  // namespace tern::messaging
