#include "support/scattered.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace tern::test {
namespace {

constexpr std::byte kGap{0xee};
constexpr std::size_t kGapBytes = 3;

// With this bit flipped, an address is not canonical, and any use of it faults.
void* flip(const void* address) {
  return std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 62U);
}

bool reaches(const Scattered& object, std::uint64_t offset, std::size_t size) {
  return object.fail_at - offset < size;
}

}  // namespace

const Copier Scattered::kDeviceCopier{[](void*, void* host, const void* device, std::size_t size) {
                                        return std::memcpy(host, flip(device), size) != nullptr;
                                      },
                                      [](void*, void* device, const void* host, std::size_t size) {
                                        return std::memcpy(flip(device), host, size) != nullptr;
                                      },
                                      nullptr};

const Packer Scattered::kPacker{
    [](void* object, bool /*receiving*/, std::uint64_t* size, void** state) {
      auto& self = *static_cast<Scattered*>(object);
      *size = self.memory_.size();
      *state = object;
      self.starts += self.fail_at != kFailAtStart ? 1 : 0;
      return self.fail_at != kFailAtStart;
    },
    [](void* state, std::uint64_t offset, void* bytes, std::size_t size) {
      const auto& self = *static_cast<Scattered*>(state);
      std::memcpy(bytes, &self.memory_.at(offset), size);
      return !reaches(self, offset, size);
    },
    [](void* state, std::uint64_t offset, const void* bytes, std::size_t size) {
      auto& self = *static_cast<Scattered*>(state);
      std::memcpy(&self.memory_.at(offset), bytes, size);
      return !reaches(self, offset, size);
    },
    [](void* state) { ++static_cast<Scattered*>(state)->finishes; }};

void Scattered::cut(std::size_t size, Form form) {
  std::vector<std::size_t> sizes;
  if (form == Form::strided && size != 0) {
    const std::size_t block = std::gcd(size, std::size_t{2520});
    sizes.assign(size / block, block);
  } else if (form == Form::vectors || form == Form::device_vectors) {
    for (std::size_t left = size; left != 0; left -= sizes.back()) {
      sizes.push_back(std::min(left, sizes.size() * sizes.size() * 37 % 2001));
    }
  } else {
    sizes.push_back(size);
  }
  const std::size_t gap = form == Form::packed ? 0 : kGapBytes;
  memory_.assign(size + (sizes.size() * gap), kGap);
  std::byte* at = memory_.data();
  for (const std::size_t piece : sizes) {
    pieces_.push_back({at, piece});
    at += piece + gap;
  }
}

Scattered::Scattered(const Buffer& content, Form form, MemoryKind device) {
  cut(content.size(), form);
  const bool on_device = form >= Form::device;
  const std::byte* from = content.data();
  for (const iovec& piece : pieces_) {
    std::copy_n(from, piece.iov_len, static_cast<std::byte*>(piece.iov_base));
    from += piece.iov_len;
    vectors_.push_back({on_device ? flip(piece.iov_base) : piece.iov_base, piece.iov_len});
  }
  if (form == Form::packed) {
    layout_ = Layout::packed(kPacker, this);
  } else if (form == Form::strided) {
    const std::size_t block = pieces_[0].iov_len;
    layout_ = Layout::strided(memory_.data(), pieces_.size(), block,
                              static_cast<std::int64_t>(block + kGapBytes));
  } else if (form == Form::vectors || form == Form::device_vectors) {
    layout_ = Layout::vectors(vectors_);
  } else {
    layout_ = Layout::contiguous(vectors_[0].iov_base, content.size());
  }
  layout_ = layout_.in(on_device ? device : MemoryKind::host);
}

Buffer Scattered::content() const {
  Buffer bytes;
  for (const iovec& piece : pieces_) {
    const auto* start = static_cast<const std::byte*>(piece.iov_base);
    bytes.insert(bytes.end(), start, start + piece.iov_len);
  }
  return bytes;
}

bool Scattered::gaps_are_intact() const {
  return layout_.shape == Layout::Shape::packed ||
         std::ranges::all_of(pieces_, [](const iovec& piece) {
           const auto* gap = static_cast<const std::byte*>(piece.iov_base) + piece.iov_len;
           return std::count(gap, gap + kGapBytes, kGap) == kGapBytes;
         });
}

}  // namespace tern::test
