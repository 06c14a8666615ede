// The ways of sending a frame other than as one copy in the clear.
#include "proto/transport/host.hpp"

#include <algorithm>
#include <array>

namespace tern::transport {

[[gnu::noinline]] bool Host::send_sealed(Slot slot, const Route& route, wire::Header header,
                                         mem::Bytes first, mem::Bytes second) {
  const std::size_t size = wire::kFrameOverhead + wire::kSealingCost + first.size() + second.size();
  std::byte* out = scheduler.batch(route.rail).add(route, size);
  if (out != nullptr) [[likely]] {
    sealer->seal(slot, out, header, first, second);
    ++counters.frames_sent;
  }
  return out != nullptr;
}

bool Host::send_attached(const Route& route, const wire::Header& header, SendFrame& frame) {
  TransmitBatch& batch = scheduler.batch(route.rail);
  const mem::DeviceMemory* memory =
      sealer == nullptr ? batch.mapped().find(frame.borrowed) : nullptr;
  mem::Mbuf head = memory != nullptr ? batch.allocate() : mem::Mbuf();
  if (!head) {
    return false;
  }
  head.resize(sizeof header + frame.own_size);
  wire::encode_start(head.data(), header, {frame.own(), frame.own_size}, frame.borrowed.size());
  const std::uint32_t crc = wire::crc32c(frame.borrowed, wire::crc32c(head.bytes()));
  auto [segments, attachment] =
      scheduler.attachments().attach(batch.pool(), *memory, frame.borrowed, mem::bytes_of(crc));
  if (!segments) {
    return false;
  }
  head.append(std::move(segments));
  batch.add({std::move(head), route});
  frame.attachment = attachment;
  ++counters.frames_sent;
  counters.bytes_copied += frame.own_size;
  counters.bytes_attached += frame.borrowed.size();
  return true;
}

bool Host::send_pieces(Slot slot, const Route& route, wire::Header header, SendFrame& frame,
                       std::uint32_t& counter) {
  // The frame's block has room for what it borrows.
  mem::copy(frame.own() + frame.own_size, frame.borrowed);
  const mem::Bytes body(frame.own(), frame.own_size + frame.borrowed.size());
  const auto flags = static_cast<std::uint8_t>(header.flags | wire::kPiece);
  const std::size_t pieces = (body.size() + wire::kPieceBytes - 1) / wire::kPieceBytes;
  // Resends start evenly spread, in case a short queue always drops the end of the burst.
  constexpr std::uint32_t kGoldenRatio = 0x9e3779b9;
  const std::size_t first = pieces * std::uint32_t{frame.resends * kGoldenRatio} >> 32U;
  for (std::size_t i = 0;; ++i, ++counter) {
    const std::size_t offset = (first + i) % pieces * wire::kPieceBytes;
    const mem::Bytes bytes =
        body.subspan(offset, std::min(wire::kPieceBytes, body.size() - offset));
    const bool last = i + 1 == pieces;
    const wire::PieceHeader piece{static_cast<std::uint16_t>(offset),
                                  static_cast<std::uint16_t>(body.size())};
    header.flags = last ? flags : flags & ~wire::kAckRequested;
    header.counter = counter;
    const bool sent = send_on(slot, route, header, mem::bytes_of(piece), bytes);
    counters.bytes_copied += sent ? bytes.size() : 0;
    if (!sent || last) {
      return sent;
    }
  }
}

}  // namespace tern::transport
