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
  // Two frames that took each other's place at every resend would never be whole.
  const std::span<Place> choices(
      &places_[(sequence + (label >> 32U)) % (kPlaces / kChoices) * kChoices], kChoices);
  auto place = std::ranges::find_if(choices, [&](const Place& each) {
    return each.label == label && each.sequence == sequence && each.expires > now.count();
  });
  if (place == choices.end() || place->total != total) {
    place = place != choices.end() ? place : std::ranges::min_element(choices, {}, &Place::expires);
    const std::size_t pieces = (total + wire::kPieceBytes - 1) / wire::kPieceBytes;
    *place = {label, (now + kLifetime).count(), sequence, total,
              static_cast<std::uint16_t>((1U << pieces) - 1)};
  }
  std::byte* body =
      bodies_.data() + (static_cast<std::size_t>(&*place - places_.data()) * body_limit_);
  mem::copy(body + offset, bytes);
  place->missing &= static_cast<std::uint16_t>(~(1U << (offset / wire::kPieceBytes)));
  if (place->missing != 0) {
    return mem::Bytes{};
  }
  place->expires = 0;
  return mem::Bytes(body, total);
}

}  // namespace tern::transport
