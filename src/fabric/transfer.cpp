#include "fabric/transfer.hpp"

#include <algorithm>

#include "fabric/object.hpp"

namespace tern::fabric {

void Transfer::set_buffers(Vectors given) {
  require(given.size() <= vectors.size());
  std::ranges::copy(given, vectors.begin());
  vector_count = given.size();
  size = 0;
  for (const iovec& piece : given) {
    require(piece.iov_len <= kLongestMessage, FI_EMSGSIZE);
    size += piece.iov_len;
  }
  if ((flags & FI_INJECT) != 0 || given.empty()) {
    require(size <= copy.size(), FI_EMSGSIZE);
    std::byte* end = copy.data();
    for (const iovec& piece : given) {
      end = std::copy_n(static_cast<const std::byte*>(piece.iov_base), piece.iov_len, end);
    }
    vectors[0] = {copy.data(), size};
    vector_count = 1;
  }
}

Transfer& Transfers::begin(void* context, std::uint64_t kind, std::uint64_t flags,
                           Vectors buffers) {
  Transfer& transfer = spare_.empty() ? spare_.emplace_front() : spare_.front();
  transfer.context = context;
  transfer.kind = kind;
  transfer.flags = flags;
  transfer.is_cancelled = false;
  transfer.set_buffers(buffers);
  transfer.place = spare_.begin();
  running_.splice(running_.end(), spare_, transfer.place);
  return transfer;
}

Transfer* Transfers::find_receive(const void* context) {
  const auto found = std::ranges::find_if(running_, [&](const Transfer& each) {
    return each.context == context && (each.kind & FI_RECV) != 0 && !each.is_cancelled;
  });
  return found != running_.end() ? &*found : nullptr;
}

}  // namespace tern::fabric
