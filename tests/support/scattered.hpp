#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <tern/data.hpp>

#include "support/pattern.hpp"

namespace tern::test {

/// Bytes in any of the layouts, which can be compared with plain ones.
class Scattered {
 public:
  enum class Form : std::uint8_t { contiguous, vectors, strided, packed, device, device_vectors };
  static constexpr unsigned kForms = 6;

  /// Device memory's addresses fault; this copier reaches it.
  static const Copier kDeviceCopier;

  /// `device` is what registering kDeviceCopier gave.
  Scattered(const Buffer& content, Form form, MemoryKind device);
  Scattered(const Scattered&) = delete;
  Scattered& operator=(const Scattered&) = delete;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Buffer content() const;
  /// Whether the gaps between its pieces are untouched.
  [[nodiscard]] bool gaps_are_intact() const;

  /// A packer fails at this offset, or refuses to start if it is kFailAtStart.
  static constexpr std::uint64_t kFailAtStart = UINT64_MAX - 1;
  std::uint64_t fail_at = UINT64_MAX;
  unsigned starts = 0;
  unsigned finishes = 0;

 private:
  static const Packer kPacker;

  void cut(std::size_t size, Form form);

  Buffer memory_;
  /// Where in `memory_` the bytes are, in order.
  std::vector<iovec> pieces_;
  /// The same, as Tern is told.
  std::vector<iovec> vectors_;
  Layout layout_;
};

}  // namespace tern::test
