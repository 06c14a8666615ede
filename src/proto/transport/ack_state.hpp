#pragma once

#include <algorithm>
#include <cstdint>

#include "mempool/datagram.hpp"
#include "proto/transport/round_trip.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// What a receiver owes its peer: the echo of the latest transmission, and an ack, how soon.
class AckState {
 public:
  enum class Urgency : std::uint8_t {
    none,
    /// By deadline(), unless data carries it first.
    delayed,
    /// At the next poll, which gives the application one chance to reply.
    next_turn,
    now,
  };

  void restart(std::uint32_t counter, Time now) {
    *this = {};
    echo_ = counter;
    echo_arrived_ = now;
  }

  void note_transmission(std::uint32_t counter, Time now) {
    if (wire::before(echo_, counter)) [[likely]] {
      echo_ = counter;
      echo_arrived_ = now;
    }
  }

  /// Counters on different paths say nothing about each other, so the latest arrival is echoed.
  void note_transmission_on(std::uint8_t path, std::uint32_t counter, Time now) {
    echo_ = counter;
    echo_arrived_ = now;
    echo_paths_ = static_cast<std::uint8_t>(path * wire::kMaxPaths);
  }

  /// A data frame arrived with nothing amiss.
  void owe_for_frame(bool requested, Time now) {
    if (++unacked_frames_ >= kFramesPerAck) {
      owe(Urgency::now);
    } else if (requested) {
      owe(Urgency::next_turn);
    } else if (urgency_ == Urgency::none) {
      urgency_ = Urgency::delayed;
      deadline_ = now + kAckDelay;
    }
  }

  void note_mark() { flags_ = wire::kMarked; }

  void owe(Urgency urgency) { urgency_ = std::max(urgency_, urgency); }

  void settle() {
    urgency_ = Urgency::none;
    unacked_frames_ = 0;
    flags_ = 0;
  }

  [[nodiscard]] Urgency urgency() const { return urgency_; }
  [[nodiscard]] Time deadline() const { return urgency_ == Urgency::delayed ? deadline_ : kNever; }
  [[nodiscard]] std::uint32_t echo() const { return echo_; }
  [[nodiscard]] std::uint8_t flags() const { return flags_; }
  /// For Header::paths, of a frame on path 0.
  [[nodiscard]] std::uint8_t echo_paths() const { return echo_paths_; }

  [[nodiscard]] std::uint16_t echo_delay(Time now) const {
    const auto units =
        static_cast<std::uint64_t>((now - echo_arrived_).count()) / wire::kAckDelayUnitNs;
    return static_cast<std::uint16_t>(std::min<std::uint64_t>(units, wire::kAckDelayUnknown));
  }

 private:
  static constexpr std::uint8_t kFramesPerAck = 32;

  Time echo_arrived_{};
  Time deadline_{};
  std::uint32_t echo_ = 0;
  std::uint8_t unacked_frames_ = 0;
  std::uint8_t flags_ = 0;
  Urgency urgency_ = Urgency::none;
  std::uint8_t echo_paths_ = 0;
};

}  // namespace tern::transport
