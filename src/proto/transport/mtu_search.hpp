#pragma once

#include <cstdint>

#include "mempool/datagram.hpp"
#include "proto/transport/send_window.hpp"

namespace tern::transport {

/// Finds the largest frame that a connection's paths carry, with no help from ICMP (RFC 8899).
///
/// It trusts the handshake's size until a large frame keeps being lost, and then bisects with
/// padded probes. While the size is reduced it tries a larger one now and then.
class MtuSearch {
 public:
  MtuSearch() = default;
  explicit MtuSearch(std::uint16_t ceiling) : size_(ceiling), ceiling_(ceiling) {}

  /// The largest frame to send.
  [[nodiscard]] std::uint16_t size() const { return size_; }
  [[nodiscard]] std::uint16_t ceiling() const { return ceiling_; }
  /// The size that is being tried, or 0.
  [[nodiscard]] std::uint16_t trial() const { return trial_; }
  /// Whether it needs to see acks.
  [[nodiscard]] bool is_active() const { return active_; }

  /// A frame no larger than size() is being resent.
  void note_loss(const SendFrame& frame);
  /// A hop that fragments badly can pass every probe and still lose one frame for ever. Pieces
  /// get past it.
  [[nodiscard]] static bool is_hopeless(const SendFrame& frame);
  /// Takes an ack's echo, which may change size().
  void note_echo(std::uint8_t path, std::uint32_t echo, Time now);

  /// The size of the probe that should now go on path(), or 0. A small one must follow it, whose
  /// echo tells of a miss.
  [[nodiscard]] std::uint16_t probe_due() const { return awaiting_ ? std::uint16_t{0} : trial_; }
  [[nodiscard]] std::uint8_t path() const { return path_; }
  void mark_sent(std::uint32_t counter) {
    counter_ = counter;
    awaiting_ = true;
  }

 private:
  void start(std::uint16_t fits, std::uint16_t may_fit, std::uint16_t trial);
  void conclude_trial(bool passed, Time now);

  std::uint16_t size_ = 0;
  bool active_ = false;
  bool awaiting_ = false;
  std::uint16_t ceiling_ = 0;
  /// The search is between these. `trial_` is 0 when there is none.
  std::uint16_t fits_ = 0;
  std::uint16_t may_fit_ = 0;
  std::uint16_t trial_ = 0;
  std::uint8_t path_ = 0;
  std::uint8_t misses_ = 0;
  std::uint32_t counter_ = 0;
  Time raise_at_{};
};

}  // namespace tern::transport
