#pragma once

#include <rte_ring.h>

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "mempool/mbuf.hpp"

namespace tern::lcore {

/// An rte_ring of values, with one producer and one consumer. Values cross in full cache lines
/// that the hardware prefetches, where pointers would each cost a miss.
template <class T>
class Ring {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % 4 == 0);

 public:
  /// `slots` is a power of two; it holds one fewer. Throws Error.
  explicit Ring(unsigned slots)
      : ring_(rte_ring_create_elem(mem::unique_name("ring").c_str(), sizeof(T), slots,
                                   SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ),
              rte_ring_free) {
    if (!ring_) {
      mem::throw_allocation_failure("a worker's rings");
    }
  }

  /// All or nothing.
  [[nodiscard]] bool push(std::span<const T> values) {
    return rte_ring_sp_enqueue_bulk_elem(ring_.get(), values.data(), sizeof(T),
                                         static_cast<unsigned>(values.size()), nullptr) != 0;
  }

  /// Adds as many as fit, and returns how many.
  [[nodiscard]] std::size_t push_some(std::span<const T> values) {
    return rte_ring_sp_enqueue_burst_elem(ring_.get(), values.data(), sizeof(T),
                                          static_cast<unsigned>(values.size()), nullptr);
  }

  /// Takes what is there, up to the size of `out`.
  [[nodiscard]] std::size_t pop(std::span<T> out) {
    return rte_ring_sc_dequeue_burst_elem(ring_.get(), out.data(), sizeof(T),
                                          static_cast<unsigned>(out.size()), nullptr);
  }

 private:
  std::unique_ptr<rte_ring, void (*)(rte_ring*)> ring_;
};

}  // namespace tern::lcore
