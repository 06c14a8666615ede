#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "perf/histogram.hpp"
#include "perf/plan.hpp"

struct rte_mbuf;     // NOLINT(readability-identifier-naming)
struct rte_mempool;  // NOLINT(readability-identifier-naming)

namespace tern::perf {

/// The baseline: raw frames on a DPDK port of its own, with no protocol.
///
///   lat   a 96-byte frame and its echo
///   rate  96-byte frames one way, in bursts
///   bw    1514-byte frames one way, copied from and to user memory, with a CRC32C at both ends
class BareLink {
 public:
  /// `port` is an id or a device name. Throws.
  explicit BareLink(const std::string& port);
  ~BareLink();
  BareLink(const BareLink&) = delete;
  BareLink& operator=(const BareLink&) = delete;

  /// The median half round trip in microseconds.
  double measure_latency(Seconds duration);
  /// Millions of frames a second for rate; Gb/s of frame bytes for bw.
  double measure_stream(Test test, Seconds duration);
  /// Ends the other side's serve().
  void release_server();

  /// Answers the three calls above.
  void serve();

 private:
  enum class Kind : std::uint8_t { echo, count, bulk, total, release };

  void send(Kind kind, std::size_t frames = 1, std::uint64_t value = 0);
  void transmit(std::span<rte_mbuf*> frames) const;
  /// Sends one frame, again if need be, and returns the value in its answer.
  std::uint64_t ask(Kind kind);
  std::uint64_t await_answer(Kind kind);
  /// The next stretch of user memory.
  std::byte* next_user_bytes();

  std::uint16_t port_;
  rte_mempool* pool_;
  std::vector<std::byte> user_memory_;
  std::size_t user_offset_ = 0;
};

}  // namespace tern::perf
