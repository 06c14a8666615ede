#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <tern/counters.hpp>

#include "mempool/datagram.hpp"

namespace tern::sim {

/// An engine with one active peer and many idle ones, over links that cost next to nothing.
///
/// Its clock runs only while that engine does, so the peers are free and the engine is always busy.
class Crowd {
 public:
  static constexpr std::size_t kLargestBurst = 1024;

  /// Connects them all. One more endpoint plays every idle peer, under as many addresses. Throws
  /// std::runtime_error if they do not all connect.
  explicit Crowd(std::size_t idle_peers);
  ~Crowd();
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;

  /// Has the active peer send `burst` 32-byte messages at a time, and answers each burst, for this
  /// long. Returns how many messages came.
  std::uint64_t exchange(std::size_t burst, Duration duration);
  /// Lets time pass with no traffic but the protocol's own.
  void idle(Duration duration);

  /// What connecting took of the process's resident memory, for each end of an idle connection.
  [[nodiscard]] double bytes_per_idle_peer() const { return bytes_per_idle_peer_; }
  [[nodiscard]] Counters counters() const;

 private:
  class Host;

  void turn_all();

  Time now_{};
  std::unique_ptr<Host> server_;
  std::unique_ptr<Host> active_;
  std::unique_ptr<Host> idle_;
  double bytes_per_idle_peer_ = 0;
};

}  // namespace tern::sim
