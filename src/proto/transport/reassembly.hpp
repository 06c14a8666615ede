#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "mempool/datagram.hpp"
#include "mempool/region.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// Joins the pieces of frames, for all of a worker's connections. Pieces add up over resends. It
/// has a fixed size, and a frame that loses its place is simply resent once more.
class Reassembly {
 public:
  explicit Reassembly(std::size_t max_frame)
      : body_limit_(max_frame - wire::kFrameOverhead), bodies_(kPlaces * body_limit_) {}

  /// Nothing if the piece is malformed. Otherwise the frame's body, valid until the next call, if
  /// this piece completes it, and no bytes if it does not.
  std::optional<mem::Bytes> add(const wire::Frame& piece, Time now);

 private:
  static constexpr std::size_t kPlaces = 512;
  /// The places that one frame may take.
  static constexpr std::size_t kChoices = 8;

  struct Place {
    std::uint64_t label;
    /// So that pieces cannot wait for their sequence number to come round again. 0 if it is free.
    Time::rep expires;
    std::uint32_t sequence;
    std::uint16_t total;
    /// A bit for each piece.
    std::uint16_t missing;
  };

  std::size_t body_limit_;
  mem::ZeroedArray<Place> places_{kPlaces};
  mem::Region bodies_;
};

}  // namespace tern::transport
