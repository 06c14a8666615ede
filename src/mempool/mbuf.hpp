#pragma once

#include <rte_mbuf.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tern::mem {

/// Owns one mbuf with the segments chained to it, or none. The accessors see the first segment.
class Mbuf {
 public:
  Mbuf() = default;
  explicit Mbuf(rte_mbuf* mbuf) : mbuf_(mbuf) {}
  Mbuf(Mbuf&& other) noexcept : mbuf_(other.release()) {}
  Mbuf& operator=(Mbuf&& other) noexcept {
    const Mbuf old(std::exchange(mbuf_, other.release()));
    return *this;
  }
  ~Mbuf() {
    if (mbuf_ != nullptr) {
      rte_pktmbuf_free(mbuf_);
    }
  }

  /// A further owner of a single-segment mbuf, which nobody may then change.
  static Mbuf share(rte_mbuf* mbuf) {
    rte_mbuf_refcnt_update(mbuf, 1);
    return Mbuf(mbuf);
  }

  explicit operator bool() const { return mbuf_ != nullptr; }
  [[nodiscard]] rte_mbuf* get() const { return mbuf_; }
  [[nodiscard]] rte_mbuf* release() { return std::exchange(mbuf_, nullptr); }

  [[nodiscard]] std::byte* data() const { return rte_pktmbuf_mtod(mbuf_, std::byte*); }
  [[nodiscard]] std::size_t size() const { return mbuf_->data_len; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data(), size()}; }

  [[nodiscard]] std::size_t total_size() const { return mbuf_->pkt_len; }

  /// Copies any further segments into the first. False if they do not fit.
  bool flatten() { return rte_pktmbuf_linearize(mbuf_) == 0; }

  /// Chains `rest` to this single segment.
  void append(Mbuf&& rest) {
    mbuf_->nb_segs += rest.mbuf_->nb_segs;
    mbuf_->pkt_len += rest.mbuf_->pkt_len;
    mbuf_->next = rest.release();
  }

  /// For a single segment.
  void resize(std::size_t size) {
    mbuf_->data_len = static_cast<std::uint16_t>(size);
    mbuf_->pkt_len = static_cast<std::uint32_t>(size);
  }

  /// Grows into the headroom, and returns the new start.
  std::byte* prepend(std::uint16_t size) {
    mbuf_->data_off -= size;
    mbuf_->data_len += size;
    mbuf_->pkt_len += size;
    return data();
  }

  /// Leaves `size` more bytes of headroom in an empty mbuf.
  void reserve(std::uint16_t size) { mbuf_->data_off += size; }

 private:
  rte_mbuf* mbuf_ = nullptr;
};

/// An rte_mempool of mbufs. Any thread may allocate.
class MbufPool {
 public:
  /// Each mbuf holds `data_bytes` behind the usual headroom. `flags` are RTE_MEMPOOL_F_*.
  /// Throws Error.
  MbufPool(unsigned count, std::size_t data_bytes, int socket, unsigned flags = 0);
  /// Borrows the application's pool.
  explicit MbufPool(rte_mempool* pool) : pool_(pool), owned_(false) {}
  ~MbufPool();
  MbufPool(const MbufPool&) = delete;
  MbufPool& operator=(const MbufPool&) = delete;

  /// Empty when the pool is.
  [[nodiscard]] Mbuf allocate() const { return Mbuf(rte_pktmbuf_alloc(pool_)); }
  [[nodiscard]] rte_mempool* get() const { return pool_; }
  [[nodiscard]] unsigned in_use() const { return rte_mempool_in_use_count(pool_); }

 private:
  rte_mempool* pool_;
  bool owned_ = true;
};

/// The runs of memory that hold a pool's mbufs, lowest first.
std::vector<std::span<std::byte>> memory_of(rte_mempool* pool);

/// A ring port hands our mbufs to its other end, which may return them after our link has closed.
/// So a pool outlives its MbufPool until it is whole again; this frees those that are.
void free_returned_pools();

/// A name for a DPDK object, which must be unique in the process.
std::string unique_name(std::string_view kind);

/// Throws the Error for a DPDK object that could not be made, from rte_errno.
[[noreturn]] void throw_allocation_failure(std::string_view what);

}  // namespace tern::mem
