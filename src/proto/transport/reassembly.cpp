#include "proto/transport/reassembly.hpp"

#include <algorithm>
#include <chrono>

namespace tern::transport {
namespace {

constexpr Duration kLifetime = std::chrono::seconds(10);

}  // namespace

std::optional<mem::Bytes> Reassembly::add(const wire::Frame& piece, Time now) {
  if (piece.body.size() < sizeof(wire::PieceHeader)) {
    return std::nullopt;
  }
  const auto [offset, total] = mem::load<wire::PieceHeader>(piece.body.data());
  const mem::Bytes bytes = piece.body.subspan(sizeof(wire::PieceHeader));
  if (total > body_limit_ || offset >= total || offset % wire::kPieceBytes != 0 ||
      bytes.size() != std::min<std::size_t>(wire::kPieceBytes, total - offset)) {
    return std::nullopt;
  }
  const std::uint64_t label = piece.header.connection;
  const std::uint32_t sequence = piece.header.sequence;
  const std::size_t index = (sequence + (label >> 32U)) % kPlaces;
  Place& place = places_[index];
  if (place.missing == 0 || place.label != label || place.sequence != sequence ||
      place.total != total || place.expires < now.count()) {
    const std::size_t pieces = (total + wire::kPieceBytes - 1) / wire::kPieceBytes;
    place = {label, (now + kLifetime).count(), sequence, total,
             static_cast<std::uint16_t>((1U << pieces) - 1)};
  }
  std::byte* body = bodies_.data() + (index * body_limit_);
  mem::copy(body + offset, bytes);
  place.missing &= static_cast<std::uint16_t>(~(1U << (offset / wire::kPieceBytes)));
  return mem::Bytes(body, place.missing == 0 ? total : 0);
}

}  // namespace tern::transport
