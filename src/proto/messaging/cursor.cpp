#include "proto/messaging/cursor.hpp"

#include <rte_mbuf.h>

#include <algorithm>

#include "proto/wire/record.hpp"

namespace tern::messaging {
namespace {

using Shape = Layout::Shape;

std::optional<std::uint64_t> checked(const void* start, std::uint64_t size) {
  return size <= wire::kLongestData && (start != nullptr || size == 0) ? std::optional(size)
                                                                       : std::nullopt;
}

std::optional<std::uint64_t> measure_vectors(const Layout& layout) {
  if (!checked(layout.base, layout.count)) {
    return std::nullopt;
  }
  std::uint64_t size = 0;
  for (const iovec& vector : std::span(static_cast<const iovec*>(layout.base), layout.count)) {
    size += vector.iov_len;
    if (!checked(vector.iov_base, vector.iov_len) || size > wire::kLongestData) {
      return std::nullopt;
    }
  }
  return size;
}

std::optional<std::uint64_t> measure_mbufs(const Layout& layout) {
  const auto* first = static_cast<const rte_mbuf*>(layout.base);
  std::uint64_t size = 0;
  for (const rte_mbuf* segment = first; segment != nullptr; segment = segment->next) {
    size += segment->data_len;
  }
  return first != nullptr && layout.memory == MemoryKind::host ? std::optional(size) : std::nullopt;
}

bool is_sound(const Packer* packer, bool receiving) {
  return packer != nullptr && packer->start != nullptr && packer->finish != nullptr &&
         (receiving ? packer->unpack != nullptr : packer->pack != nullptr);
}

}  // namespace

[[gnu::noinline]] std::optional<std::uint64_t> measure(const Layout& layout, bool receiving) {
  std::uint64_t size = 0;
  std::int64_t reach = 0;
  switch (layout.shape) {
    case Shape::contiguous:
      return checked(layout.base, layout.count);
    case Shape::vectors:
      return measure_vectors(layout);
    case Shape::strided:
      return __builtin_mul_overflow(layout.count, layout.block_bytes, &size) ||
                     __builtin_mul_overflow(layout.count, layout.stride, &reach)
                 ? std::nullopt
                 : checked(layout.base, size);
    case Shape::mbufs:
      return measure_mbufs(layout);
    case Shape::packed:
      return is_sound(layout.packer, receiving) && layout.memory == MemoryKind::host
                 ? std::optional(size)
                 : std::nullopt;
  }
  return std::nullopt;
}

[[gnu::noinline]] bool Cursor::open_other(const Layout& layout, const Copier* copier,
                                          bool receiving) {
  copier_ = copier;
  size_ = measure(layout, receiving).value_or(0);
  if (layout.shape == Shape::packed) {
    void* state = nullptr;
    if (!layout.packer->start(layout.base, receiving, &size_, &state)) {
      return false;
    }
    form_ = Form::packed;
    packer_ = layout.packer;
    base_ = static_cast<std::byte*>(state);
    return size_ <= wire::kLongestData;
  }
  if (layout.shape == Shape::vectors) {
    form_ = Form::vectors;
    vector_ = vector_offset_ = 0;
  } else if (layout.shape == Shape::mbufs) {
    form_ = Form::mbufs;
    segment_ = static_cast<const rte_mbuf*>(layout.base);
    vector_offset_ = 0;
  } else {
    form_ = Form::strided;
    block_bytes_ = layout.shape == Shape::strided ? layout.block_bytes : size_;
    stride_ = layout.stride;
  }
  return true;
}

[[gnu::noinline]] bool Cursor::transfer(std::uint64_t offset, std::span<std::byte> host,
                                        bool writing) {
  if (host.empty()) {
    return true;
  }
  if (form_ == Form::packed) {
    return writing ? packer_->unpack(base_, offset, host.data(), host.size())
                   : packer_->pack(base_, offset, host.data(), host.size());
  }
  if (form_ == Form::mbufs) {
    return transfer_mbufs(offset, host, writing);
  }
  return form_ == Form::vectors ? transfer_vectors(offset, host, writing)
                                : transfer_strided(offset, host, writing);
}

inline bool Cursor::transfer_run(std::byte* memory, std::span<std::byte> host, bool writing) const {
  if (copier_ != nullptr) {
    return writing ? copier_->from_host(copier_->context, memory, host.data(), host.size())
                   : copier_->to_host(copier_->context, host.data(), memory, host.size());
  }
  mem::copy(writing ? memory : host.data(), {writing ? host.data() : memory, host.size()});
  return true;
}

bool Cursor::transfer_vectors(std::uint64_t offset, std::span<std::byte> host, bool writing) {
  const auto* vectors = reinterpret_cast<const iovec*>(base_);
  while (offset < vector_offset_) {
    vector_offset_ -= vectors[--vector_].iov_len;
  }
  while (!host.empty()) {
    while (offset - vector_offset_ >= vectors[vector_].iov_len) {
      vector_offset_ += vectors[vector_++].iov_len;
    }
    const std::uint64_t within = offset - vector_offset_;
    const auto run = host.first(std::min(host.size(), vectors[vector_].iov_len - within));
    if (!transfer_run(static_cast<std::byte*>(vectors[vector_].iov_base) + within, run, writing)) {
      return false;
    }
    offset += run.size();
    host = host.subspan(run.size());
  }
  return true;
}

// The rest of the segment that holds the byte at `offset`.
std::span<std::byte> Cursor::segment_from(std::uint64_t offset) {
  if (offset < vector_offset_) {
    segment_ = reinterpret_cast<const rte_mbuf*>(base_);
    vector_offset_ = 0;
  }
  while (offset - vector_offset_ >= segment_->data_len) {
    vector_offset_ += segment_->data_len;
    segment_ = segment_->next;
  }
  return std::span(rte_pktmbuf_mtod(segment_, std::byte*), segment_->data_len)
      .subspan(offset - vector_offset_);
}

[[gnu::noinline]] mem::Bytes Cursor::in_one_segment(std::uint64_t offset, std::size_t size) {
  const mem::Bytes rest = segment_from(offset);
  return rest.first(rest.size() >= size ? size : 0);
}

bool Cursor::transfer_mbufs(std::uint64_t offset, std::span<std::byte> host, bool writing) {
  while (!host.empty()) {
    const std::span<std::byte> rest = segment_from(offset);
    const auto run = host.first(std::min(host.size(), rest.size()));
    transfer_run(rest.data(), run, writing);
    offset += run.size();
    host = host.subspan(run.size());
  }
  return true;
}

bool Cursor::transfer_strided(std::uint64_t offset, std::span<std::byte> host, bool writing) const {
  auto block = static_cast<std::int64_t>(offset / block_bytes_);
  for (std::uint64_t within = offset % block_bytes_; !host.empty(); ++block, within = 0) {
    const auto run = host.first(std::min(host.size(), block_bytes_ - within));
    if (!transfer_run(base_ + (block * stride_) + within, run, writing)) {
      return false;
    }
    host = host.subspan(run.size());
  }
  return true;
}

}  // namespace tern::messaging
