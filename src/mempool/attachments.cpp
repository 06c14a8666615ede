#include "mempool/attachments.hpp"

#include <algorithm>
#include <atomic>

namespace tern::mem {
namespace {

bool is_ours_alone(rte_mbuf* segment) {
  return std::atomic_ref(segment->refcnt).load(std::memory_order_acquire) == 1;
}

}  // namespace

// The shared count has 16 bits. It starts at 1, so DPDK never tries to free a buffer.
Attachments::Attachments(std::size_t most) : most_(std::min<std::size_t>(most, INT16_MAX)) {
  recalled_.reserve(most_);
  rte_mbuf_ext_refcnt_set(&shared_, 1);
}

Attachments::~Attachments() {
  for (rte_mbuf* attachment : recalled_) {
    release(attachment);
  }
}

Attachments::Chain Attachments::attach(const MbufPool& pool, const DeviceMemory& memory,
                                       Bytes bytes, Bytes trailer) {
  if (in_use_ == most_) {
    return {};
  }
  Mbuf segment = pool.allocate();
  Mbuf last = pool.allocate();
  if (!segment || !last) {
    return {};
  }
  rte_mbuf* attachment = segment.get();
  rte_mbuf_ext_refcnt_set(&shared_, static_cast<std::uint16_t>(++in_use_ + 1));
  rte_pktmbuf_attach_extbuf(
      attachment, const_cast<std::byte*>(bytes.data()),
      memory.iova + static_cast<std::size_t>(bytes.data() - memory.bytes.data()),
      static_cast<std::uint16_t>(bytes.size()), &shared_);
  segment.resize(bytes.size());
  last.resize(trailer.size());
  copy(last.data(), trailer);
  segment.append(std::move(last));
  attachment->hash.usr = memory.key;
  rte_mbuf_refcnt_set(attachment, 2);
  return {std::move(segment), attachment};
}

void Attachments::release(rte_mbuf* attachment) {
  --in_use_;
  rte_pktmbuf_detach(attachment);
  rte_pktmbuf_free_seg(attachment);
}

void Attachments::recall(rte_mbuf* attachment) {
  if (is_ours_alone(attachment)) {
    release(attachment);
  } else {
    recalled_.push_back(attachment);
    recalling_ = true;
  }
}

bool Attachments::is_recalling(Bytes buffer) const {
  return std::ranges::any_of(recalled_, [&](const rte_mbuf* attachment) {
    return reinterpret_cast<std::uintptr_t>(attachment->buf_addr) -
               reinterpret_cast<std::uintptr_t>(buffer.data()) <
           buffer.size();
  });
}

void Attachments::count_mbufs(Census& census) const {
  for (const rte_mbuf* attachment : recalled_) {
    census.add_segment(Census::attached, attachment);
  }
}

void Attachments::collect() {
  recalls_ended_ += std::erase_if(recalled_, [&](rte_mbuf* attachment) {
    const bool returned = is_ours_alone(attachment);
    if (returned) {
      release(attachment);
    }
    return returned;
  });
  recalling_ = !recalled_.empty();
}

}  // namespace tern::mem
