#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "perf/bare_wire.hpp"
#include "perf/buffers.hpp"
#include "perf/histogram.hpp"
#include "perf/plan.hpp"

namespace tern::perf {

/// The baseline: a plan's messages as raw frames on a link of its own, with no protocol.
///
/// A message is cut into frames, copied from and to the test's own buffers, with a CRC32C at both
/// ends. One of up to 32 hot bytes is only a 96-byte frame, which is not read.
class BareLink {
 public:
  /// `name` is a DPDK device's, or "udp:" and the server's address. Throws.
  BareLink(const std::string& name, bool serves, std::uint16_t mtu);

  struct Baseline {
    /// Of a 96-byte frame. This shows how near the two CPUs are to each other at the moment.
    double half_rtt_us = 0;
    /// The median half round trip in microseconds, millions of messages a second, or Gb/s of frame
    /// bytes.
    double figure = 0;
  };
  /// These two run together, at the two ends.
  Baseline measure(const Plan& plan, Buffers& buffers, Seconds duration);
  void serve(Buffers& buffers);

 private:
  enum class Kind : std::uint8_t { stream, echo, total, release };
  struct Header;

  double measure_latency(std::size_t size, Seconds duration);
  /// Returns the frame bytes that arrive in a second.
  double measure_stream(std::size_t size, Seconds duration);
  [[nodiscard]] std::size_t payload_room() const;
  std::span<std::byte> next_buffer();

  /// `value` takes the place of the offset in messages of no size.
  void send(Kind kind, std::size_t size, std::size_t messages = 1, std::uint64_t value = 0);
  /// Places the payload. Null unless the frame is sound.
  const Header* accept(BareWire::Frame frame);
  /// Sends the message again if need be, and returns the value in its answer.
  std::uint64_t await_answer(Kind kind, std::size_t size);
  std::uint64_t ask(Kind kind);

  std::unique_ptr<BareWire> wire_;
  std::array<BareWire::Frame, BareWire::kLargestBurst> burst_;
  Buffers* buffers_ = nullptr;
  std::size_t place_ = 0;
  /// Of the message that is arriving.
  std::span<std::byte> target_;
};

}  // namespace tern::perf
