#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/services.hpp>

#include "mempool/census.hpp"
#include "mempool/datagram.hpp"
#include "mempool/intrusive_list.hpp"
#include "mempool/object_pool.hpp"

namespace tern::messaging {

/// How many more of its link's mbufs an engine's applications may hold.
struct MbufAllowance {
  std::uint32_t left = 0;
};

/// Keeps received bytes in one piece for the application to read: in their mbuf if they are in one
/// and the link can spare it, else in a copy.
class Lender {
 public:
  Lender(std::size_t max_frame, MbufAllowance& allowance);
  ~Lender();
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;

  /// Names the frame whose records are being handled, or with null, none.
  void set_frame(const Incoming* frame) {
    frame_ = frame;
    frame_hold_ = nullptr;
  }

  /// Whether lend() has room beyond what the application's kMaxLoans could need.
  [[nodiscard]] bool has_plenty() const { return holds_.in_use() < 2 * kMaxLoans; }

  struct Lent {
    const std::byte* bytes;
    /// For take_back().
    void* hold;
  };
  /// At most a frame's worth.
  Lent lend(mem::Bytes bytes) {
    if (frame_hold_ != nullptr && is_in_frame(bytes)) {
      ++frame_hold_->users;
      return {bytes.data(), frame_hold_};
    }
    return lend_anew(bytes);
  }

  void take_back(void* hold) {
    if (auto* held = static_cast<Hold*>(hold); --held->users == 0) {
      free(*held);
    }
  }

  [[nodiscard]] std::size_t in_use() const { return holds_.in_use(); }
  void count_mbufs(mem::Census& census) const;

 private:
  /// A copy's bytes follow it in its block.
  struct Hold : mem::Hook<> {
    mem::Mbuf mbuf;
    std::uint32_t users = 0;
    std::uint32_t copied = 0;
  };

  [[nodiscard]] bool is_in_frame(mem::Bytes bytes) const {
    return reinterpret_cast<std::uintptr_t>(bytes.data()) -
               reinterpret_cast<std::uintptr_t>(frame_->frame.data()) <
           frame_->frame.size();
  }
  Lent lend_anew(mem::Bytes bytes);
  Hold& make_hold();
  void free(Hold& hold);

  const Incoming* frame_ = nullptr;
  Hold* frame_hold_ = nullptr;
  /// The latest copy, which the next may share.
  Hold* copy_hold_ = nullptr;
  std::size_t copy_bytes_;
  mem::BlockPool holds_;
  mem::List<Hold> out_;
  MbufAllowance& allowance_;
};

}  // namespace tern::messaging
