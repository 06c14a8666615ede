#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include <tern/operations.hpp>

namespace tern::messaging {

/// Plain sends that share a frame, and complete with its ack. They need no Operation each.
struct PackedSends {
  static constexpr std::uint32_t kMost = 18;

  struct Send {
    std::uint64_t user;
    Tag tag;
    std::uint64_t length;
  };

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the sends in use are written.
  explicit PackedSends(std::uint32_t of_frame) : frame(of_frame) {}

  PackedSends* next;
  std::uint32_t frame;
  std::uint32_t count = 0;
  std::array<Send, kMost> sends;
};

/// Oldest first. It is a circle, so that an idle peer pays for one pointer.
class PackedSendsQueue {
 public:
  [[nodiscard]] bool empty() const { return newest_ == nullptr; }
  [[nodiscard]] PackedSends& front() const { return *newest_->next; }
  [[nodiscard]] PackedSends& back() const { return *newest_; }

  void prefetch() const { __builtin_prefetch(newest_); }

  void push_back(PackedSends& sends) {
    sends.next = empty() ? &sends : std::exchange(newest_->next, &sends);
    newest_ = &sends;
  }

  PackedSends& pop_front() {
    PackedSends& oldest = front();
    newest_->next = oldest.next;
    newest_ = &oldest == newest_ ? nullptr : newest_;
    return oldest;
  }

 private:
  PackedSends* newest_ = nullptr;
};

}  // namespace tern::messaging
