#pragma once

#include <cstdint>
#include <vector>

#include "sim/frames.hpp"
#include "sim/world.hpp"

namespace tern::sim {

/// A peer with no rules. It shakes hands properly, and then sends whatever it is given.
///
/// It sets the network's tap, and takes every frame between its address and the victim's.
class Liar {
 public:
  Liar(World& world, const Address& own, const Address& victim);
  ~Liar() { world_.network.tap = {}; }
  Liar(const Liar&) = delete;
  Liar& operator=(const Liar&) = delete;

  /// Sends a hello. The rest follows as the world runs.
  void connect();
  [[nodiscard]] bool is_connected() const { return connected_; }

  /// A right header for the next frame.
  wire::Header next_header(wire::FrameType type);
  void send(const wire::Header& header, const test::Buffer& body, Duration delay = {});
  void send(const test::Buffer& records, Duration delay = {}) {
    send(next_header(wire::FrameType::data), records, delay);
  }

  bool acknowledges = true;
  std::uint32_t next_order = 0;
  /// Those by which the victim has named its operations, oldest first.
  std::vector<std::uint64_t> tickets;

 private:
  void send_hello(std::uint64_t cookie);
  void take(const Packet& packet);
  void read_records(mem::Bytes records);

  World& world_;
  Address own_;
  Address victim_;
  bool connected_ = false;
  std::uint64_t id_ = 0;
  wire::Header header_;
};

}  // namespace tern::sim
