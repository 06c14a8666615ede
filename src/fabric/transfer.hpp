#pragma once

#include <rdma/fabric.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <span>

#include <tern/tern.hpp>

#include "fabric/info.hpp"

namespace tern::fabric {

using Vectors = std::span<const iovec>;

/// One operation of the application's, from its call to its completion.
struct Transfer {
  /// Remembers the buffers. With FI_INJECT among the flags, it copies them.
  void set_buffers(Vectors given);
  [[nodiscard]] Layout layout() const {
    return vector_count == 1 ? Layout::contiguous(vectors[0].iov_base, size)
                             : Layout::vectors(std::span(vectors).first(vector_count));
  }

  void* context = nullptr;
  /// As the completion will give them.
  std::uint64_t kind = 0;
  /// The call's. FI_COMPLETION is set if success is to be reported.
  std::uint64_t flags = 0;
  std::size_t size = 0;
  std::size_t vector_count = 0;
  std::array<iovec, kMostVectors> vectors{};
  /// Of a receive.
  Match match;
  bool is_cancelled = false;
  Request request;
  std::list<Transfer>::iterator place;
  std::array<std::byte, kMaxInject> copy{};
};

/// Transfers stay where they are, and those that have ended are used again.
class Transfers {
 public:
  Transfer& begin(void* context, std::uint64_t kind, std::uint64_t flags, Vectors buffers);
  void end(Transfer& transfer) { spare_.splice(spare_.begin(), running_, transfer.place); }

  /// The oldest receive with this context, or null.
  Transfer* find_receive(const void* context);

 private:
  std::list<Transfer> running_;
  std::list<Transfer> spare_;
};

}  // namespace tern::fabric
