#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <tern/data.hpp>

#include "mempool/bytes.hpp"

namespace tern::messaging {

/// The bytes that a layout holds, or nothing if it is not sound. A packer has yet to say: 0.
std::optional<std::uint64_t> measure(const Layout& layout, bool receiving);

/// Reads or writes any layout, in any kind of memory, as one run of bytes.
///
/// A new cursor must be opened. One of plain bytes sets only what it needs, which keeps them cheap.
class Cursor {
 public:
  void open(const void* start, std::uint64_t size) {
    base_ = static_cast<std::byte*>(const_cast<void*>(start));
    size_ = size;
    form_ = Form::plain;
  }

  /// The layout is sound. `copier` is null for ordinary memory. False if the packer refused.
  [[nodiscard]] bool open(const Layout& layout, const Copier* copier, bool receiving) {
    open(layout.base, layout.count);
    return (layout.shape == Layout::Shape::contiguous && copier == nullptr) ||
           open_other(layout, copier, receiving);
  }

  /// Ends the packer's work, once.
  void close() {
    if (form_ == Form::packed) {
      packer_->finish(base_);
      form_ = Form::plain;
    }
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Whether the bytes are all at start(), where the CPU can reach them.
  [[nodiscard]] bool is_plain() const { return form_ == Form::plain; }
  [[nodiscard]] std::byte* start() const { return base_; }

  /// The range, which lies within size(), if the CPU can reach it in one piece; else nothing.
  [[nodiscard]] mem::Bytes in_place(std::uint64_t offset, std::size_t size) {
    if (is_plain()) [[likely]] {
      return {base_ + offset, size};
    }
    return form_ == Form::mbufs ? in_one_segment(offset, size) : mem::Bytes{};
  }

  /// The range lies within size(). False if the packer or copier failed.
  [[nodiscard]] bool read(std::uint64_t offset, std::span<std::byte> to) {
    if (!is_plain()) [[unlikely]] {
      return transfer(offset, to, false);
    }
    mem::copy(to.data(), {base_ + offset, to.size()});
    return true;
  }

  [[nodiscard]] bool write(std::uint64_t offset, mem::Bytes from) {
    if (!is_plain()) [[unlikely]] {
      return transfer(offset, {const_cast<std::byte*>(from.data()), from.size()}, true);
    }
    mem::copy(base_ + offset, from);
    return true;
  }

 private:
  enum class Form : std::uint8_t { plain, vectors, strided, packed, mbufs };

  bool open_other(const Layout& layout, const Copier* copier, bool receiving);
  bool transfer(std::uint64_t offset, std::span<std::byte> host, bool writing);
  bool transfer_vectors(std::uint64_t offset, std::span<std::byte> host, bool writing);
  bool transfer_strided(std::uint64_t offset, std::span<std::byte> host, bool writing) const;
  bool transfer_mbufs(std::uint64_t offset, std::span<std::byte> host, bool writing);
  std::span<std::byte> segment_from(std::uint64_t offset);
  mem::Bytes in_one_segment(std::uint64_t offset, std::size_t size);
  bool transfer_run(std::byte* memory, std::span<std::byte> host, bool writing) const;

  /// Or the list of vectors, the packer's state, or the first mbuf.
  std::byte* base_;
  std::uint64_t size_;
  Form form_;
  const Copier* copier_;
  const Packer* packer_;
  std::uint64_t block_bytes_;
  std::int64_t stride_;
  /// The vector or segment used last, and its offset. Pieces come nearly in order, so a search
  /// starts here.
  union {
    std::uint64_t vector_;
    const rte_mbuf* segment_;
  };
  std::uint64_t vector_offset_;
};

}  // namespace tern::messaging
