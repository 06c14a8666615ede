// Reading and changing the frames that cross the simulated network.
#pragma once

#include "proto/wire/frame.hpp"
#include "sim/packet.hpp"

namespace tern::sim {

inline wire::Header header_of(const Packet& packet) {
  return mem::load<wire::Header>(packet.bytes.data());
}

inline bool is_data(const Packet& packet) {
  return header_of(packet).type == wire::FrameType::data;
}

inline test::Buffer body_of(const Packet& packet) {
  return {packet.bytes.begin() + sizeof(wire::Header), packet.bytes.end() - wire::kCrcBytes};
}

/// Makes the packet a frame with a sound CRC.
inline void rewrite(Packet& packet, const wire::Header& header, const test::Buffer& body) {
  packet.bytes.resize(wire::kFrameOverhead + body.size());
  wire::encode(packet.bytes.data(), header, body);
}

template <class Fixed>
test::Buffer record(const Fixed& fixed, std::size_t payload = 0) {
  test::Buffer bytes(sizeof fixed + payload);
  mem::store(bytes.data(), fixed);
  return bytes;
}

}  // namespace tern::sim
