#pragma once

#include <cstddef>
#include <type_traits>

namespace tern::mem {

/// Zeroed memory, reserved at start. A page costs nothing until it is touched, so limits can be
/// generous, and it lands on the NUMA node of the thread that touches it.
class Region {
 public:
  /// Throws Error.
  explicit Region(std::size_t bytes);
  ~Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  /// It starts on a cache line.
  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  std::size_t bytes_;
};

/// A fixed array in a Region, of a type for which all-zero bytes are a valid value.
template <class T>
class ZeroedArray {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit ZeroedArray(std::size_t size) : region_(size * sizeof(T[1])), size_(size) {}

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(region_.data()); }
  [[nodiscard]] std::size_t size() const { return size_; }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  Region region_;
  std::size_t size_;
};

}  // namespace tern::mem
