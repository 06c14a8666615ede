// What the supervisor and its processes share. It outlasts a kill, and does not rely on Tern.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include <tern/services.hpp>

#include "soak/plan.hpp"

namespace tern::soak {

/// The supervisor moves on once every process has reached the phase's goal.
enum class Phase : std::uint8_t {
  /// To have a port.
  gathering,
  /// To use every service with every peer.
  warming,
  /// To have nothing under way and nothing stored.
  resting,
  /// None: processes are killed and stopped.
  suffering,
  /// These two have the goals of warming and resting.
  healing,
  draining,
  /// To close cleanly and exit.
  closing,
};

/// Sums over all processes and all their lives.
enum class Total : std::uint8_t {
  messages,
  bytes,
  failed_operations,
  kills,
  short_stops,
  long_stops,
  stalls,
  frames_lost,
  frames_duplicated,
  frames_reordered,
  frames_corrupted,
  retransmits,
  connected_events,
  down_events,
  restarted_events,
};
inline constexpr auto kTotalNames = std::to_array(
    {"messages", "bytes", "failed_operations", "kills", "short_stops", "long_stops", "stalls",
     "frames_lost", "frames_duplicated", "frames_reordered", "frames_corrupted", "retransmits",
     "connected_events", "down_events", "restarted_events"});
static_assert(kTotalNames.size() == static_cast<std::size_t>(Total::restarted_events) + 1);

/// One address, and the process that now has it.
struct Seat {
  std::atomic<std::uint16_t> port;
  /// How many workers have opened here.
  std::atomic<std::uint32_t> life;
  /// Of this life's region; 0 until it has that and its handlers.
  std::atomic<Key> key;
  std::atomic<Clock::time_point> heartbeat;
  /// Rises on each return from a time away that peers could take for death.
  std::atomic<std::uint64_t> absences;
  std::atomic<std::uint64_t> stops;
  /// The latest phase whose goal it has reached.
  std::atomic<Phase> reached;
  /// Why it exited with 1.
  std::array<char, 512> failure;
};

struct Board {
  struct Unmap {
    void operator()(Board* board) const;
  };
  /// In memory that forked processes share.
  static std::unique_ptr<Board, Unmap> make();

  void add(Total total, std::uint64_t amount = 1) {
    totals.at(static_cast<std::size_t>(total)) += amount;
  }
  [[nodiscard]] std::uint64_t operator[](Total total) const {
    return totals.at(static_cast<std::size_t>(total));
  }

  std::atomic<Phase> phase;
  std::array<Seat, kMostProcesses> seats;
  std::array<std::atomic<std::uint64_t>, kTotalNames.size()> totals;
};

}  // namespace tern::soak
