#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mempool/census.hpp"
#include "mempool/mbuf.hpp"
#include "mempool/memory_map.hpp"

namespace tern::mem {

/// One engine's mbuf segments that point into the application's memory.
///
/// Drivers free what they have sent only during later sends, if ever, so their frees cannot tell
/// when a buffer may be given back. We keep a reference to each segment. The peer's ack usually
/// proves that the device has read it, and it is then released; without such proof it is recalled,
/// and the engine pushes the link until the driver lets go.
class Attachments {
 public:
  /// At most `most` segments at once.
  explicit Attachments(std::size_t most);
  ~Attachments();
  Attachments(const Attachments&) = delete;
  Attachments& operator=(const Attachments&) = delete;

  struct Chain {
    /// A segment for the bytes, and then one for the trailer. Empty if there are too many, or no
    /// mbufs.
    Mbuf segments;
    /// Our reference, for release() or recall().
    rte_mbuf* attachment = nullptr;
  };
  /// `bytes` lie in `memory`. The segment's `hash.usr` is the memory's key.
  Chain attach(const MbufPool& pool, const DeviceMemory& memory, Bytes bytes, Bytes trailer);

  /// The device will not read it again. It no longer points at the buffer, whoever holds it.
  void release(rte_mbuf* attachment);
  void recall(rte_mbuf* attachment);

  /// Whether a device may still be reading a buffer that was recalled.
  [[nodiscard]] bool is_recalling() const { return recalling_; }
  /// Whether one may still be reading some of these bytes.
  [[nodiscard]] bool is_recalling(Bytes buffer) const;
  /// Changes whenever a recall ends.
  [[nodiscard]] std::uint64_t recalls_ended() const { return recalls_ended_; }
  /// Releases the recalled segments that the drivers have freed.
  void collect();

  [[nodiscard]] std::size_t in_use() const { return in_use_; }
  /// Those that were recalled. The rest are their frames' to count.
  void count_mbufs(Census& census) const;

 private:
  bool recalling_ = false;
  std::size_t in_use_ = 0;
  std::size_t most_;
  std::uint64_t recalls_ended_ = 0;
  std::vector<rte_mbuf*> recalled_;
  rte_mbuf_ext_shared_info shared_{};
};

}  // namespace tern::mem
