#pragma once

#include <rte_ring.h>
#include <rte_ring_peek_zc.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mempool/bytes.hpp"
#include "mempool/mbuf.hpp"

namespace tern::mem {

struct RingLevel {
  std::string role;
  std::uint64_t size;
  std::uint64_t used;
};
using RingLevels = std::vector<RingLevel>;

/// An rte_ring of values, with one producer and one consumer. Values cross in full cache lines
/// that the hardware prefetches, where pointers would each cost a miss.
template <class T>
class Ring {
  static constexpr unsigned kValueBytes = sizeof(T[1]);
  static_assert(std::is_trivially_copyable_v<T> && kValueBytes % 4 == 0);

 public:
  /// `slots` is a power of two; it holds one fewer. Throws Error.
  Ring(unsigned slots, int socket)
      : ring_(rte_ring_create_elem(unique_name("ring").c_str(), kValueBytes, slots, socket,
                                   RING_F_SP_ENQ | RING_F_SC_DEQ),
              rte_ring_free) {
    if (!ring_) {
      throw_allocation_failure("a ring");
    }
  }

  /// Any thread may ask. It races with both ends, as DPDK allows.
  [[nodiscard]] RingLevel level(std::string role) const {
    return {std::move(role), rte_ring_get_capacity(ring_.get()), rte_ring_count(ring_.get())};
  }

  // These copy in place with memcpy: DPDK's own loops move four or eight bytes at a time.

  /// All or nothing.
  [[nodiscard]] bool push(std::span<const T> values) {
    rte_ring_zc_data slots;
    const unsigned count = rte_ring_enqueue_zc_bulk_elem_start(
        ring_.get(), kValueBytes, static_cast<unsigned>(values.size()), &slots, nullptr);
    if (count != 0) {
      for_each_run(slots, count, [&](std::span<T> run, std::size_t at) {
        copy_values(run.data(), values.subspan(at, run.size()));
      });
      rte_ring_enqueue_zc_elem_finish(ring_.get(), count);
    }
    return count != 0;
  }

  /// Has `fill(std::span<T>)` write up to `most` values, as many as fit. Returns how many.
  template <class Fill>
  [[nodiscard]] std::size_t produce(std::size_t most, Fill fill) {
    rte_ring_zc_data slots;
    const unsigned count = rte_ring_enqueue_zc_burst_elem_start(
        ring_.get(), kValueBytes, static_cast<unsigned>(most), &slots, nullptr);
    if (count != 0) {
      for_each_run(slots, count, [&](std::span<T> run, std::size_t /*at*/) { fill(run); });
      rte_ring_enqueue_zc_elem_finish(ring_.get(), count);
    }
    return count;
  }

  /// For the consumer.
  [[nodiscard]] bool empty() {
    rte_ring_zc_data slots;
    const unsigned count =
        rte_ring_dequeue_zc_burst_elem_start(ring_.get(), kValueBytes, 1, &slots, nullptr);
    if (count != 0) {
      rte_ring_dequeue_zc_elem_finish(ring_.get(), 0);
    }
    return count == 0;
  }

  /// Takes what is there, up to the size of `out`.
  [[nodiscard]] std::size_t pop(std::span<T> out) {
    rte_ring_zc_data slots;
    const unsigned count = rte_ring_dequeue_zc_burst_elem_start(
        ring_.get(), kValueBytes, static_cast<unsigned>(out.size()), &slots, nullptr);
    if (count != 0) {
      for_each_run(slots, count,
                   [&](std::span<T> run, std::size_t at) { copy_values<T>(&out[at], run); });
      rte_ring_dequeue_zc_elem_finish(ring_.get(), count);
    }
    return count;
  }

 private:
  // The slots come in two runs when they wrap around the ring's end.
  template <class Visit>
  static void for_each_run(const rte_ring_zc_data& slots, unsigned count, Visit visit) {
    visit(std::span(static_cast<T*>(slots.ptr1), slots.n1), 0);
    if (slots.n1 < count) {
      visit(std::span(static_cast<T*>(slots.ptr2), count - slots.n1), slots.n1);
    }
  }

  std::unique_ptr<rte_ring, void (*)(rte_ring*)> ring_;
};

}  // namespace tern::mem
