// The blocks of a pcapng file. rte_pcapng describes only DPDK ports, which two of our links lack.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "mempool/bytes.hpp"

namespace tern::link::pcapng {

using Buffer = std::vector<std::byte>;

/// The file's interfaces, by what their packets start with.
enum class Layer : std::uint32_t { ethernet, ip };
enum class Direction : std::uint32_t { in = 1, out = 2 };

struct Packet {
  Layer layer;
  Direction direction;
  std::chrono::system_clock::time_point time;
  mem::Bytes bytes;
  std::size_t whole_size;
};

void append_start(Buffer& out);
void append_packet(Buffer& out, const Packet& packet);
/// How much append_packet() adds.
std::size_t size_of(const Packet& packet);

}  // namespace tern::link::pcapng
