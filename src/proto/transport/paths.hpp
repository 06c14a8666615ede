#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "proto/transport/rails.hpp"
#include "proto/transport/round_trip.hpp"
#include "proto/transport/scheduler.hpp"
#include "proto/transport/send_window.hpp"

namespace tern::transport {

/// The ways to one peer, when there are several: which takes the next frame, and which have failed.
///
/// Each frame takes the path that should have it acknowledged first, judging by the bytes in flight
/// there and by how long such a load has lately taken. That evens out the paths' delays, so each
/// carries what it can deliver, and one too slow to help carries nothing.
///
/// A path is down once it has ignored a probe while a later frame arrived by another. Silence on
/// all of them is the peer's, and moves no frame. It is up again when a full-size probe is
/// answered.
class Paths {
 public:
  /// Only the first is up, and one always is. `flight` is the most frames in flight to one rail of
  /// the peer's.
  Paths(const RailPairs& pairs, std::span<const Rail> rails, std::uint16_t flight,
        const RoundTrip& of_first);

  [[nodiscard]] std::uint8_t size() const { return size_; }
  [[nodiscard]] const Route& route(std::uint8_t path) const { return paths_[path].route; }
  [[nodiscard]] bool is_up(std::uint8_t path) const { return paths_[path].up; }
  /// Whether it leaves from another port than the worker's own.
  [[nodiscard]] bool is_spare(std::uint8_t path) const {
    return paths_[path].route.from_port != paths_[0].route.from_port;
  }
  [[nodiscard]] const RoundTrip& round_trip(std::uint8_t path) const {
    return paths_[path].round_trip;
  }
  /// Whether a path that is up ends there.
  [[nodiscard]] bool reaches(const Address& address) const;
  /// The most frames in flight on all the paths that are up.
  [[nodiscard]] std::uint16_t flight() const;
  void limit_flight(std::uint16_t to_a_rail) { flight_ = to_a_rail; }
  /// The least round trip of the paths between the same two rails as this one.
  [[nodiscard]] Duration base(std::uint8_t path) const;

  /// The way back for the latest frame that arrived, which therefore works in one direction at
  /// least.
  [[nodiscard]] const Route& answer_route() const { return answer_route_; }
  void note_arrival(std::uint8_t their_path, const Address& from, std::uint8_t rail);

  enum class Room : std::uint8_t { plenty, last_frame, none };
  struct Choice {
    std::uint8_t path = 0;
    /// With none, waiting for it is still quicker than another path.
    Room room = Room::plenty;
  };
  [[nodiscard]] Choice choose(std::uint32_t frame_size, std::uint32_t frames_in_window,
                              const Scheduler& scheduler) const;
  /// Call before the window's mark_sent().
  void note_sent(SendFrame& frame, std::uint8_t path, Time now);
  /// For a frame that no path counts yet.
  void add_in_flight(SendFrame& frame, std::uint8_t path, Time now);
  void note_probe(std::uint8_t path, std::uint32_t counter, std::uint32_t size, Time now);

  /// Learns from one ack, for SendWindow::acknowledge().
  class Evidence {
   public:
    /// The header's echo path is below size().
    Evidence(Paths& paths, const wire::Header& header, Time now);

    void note_delivered(const SendFrame& frame);
    [[nodiscard]] bool overtakes(const SendFrame& frame) const {
      return has_heard(frame.path) && !wire::before(counters_[frame.path], frame.counter);
    }
    [[nodiscard]] std::uint32_t latest() const { return latest_; }

    struct Result {
      /// When the probe that the ack answers left, or kNever.
      Time probe_sent_at = kNever;
      bool path_came_up = false;
    };
    /// Applies it to the paths.
    Result finish();

   private:
    [[nodiscard]] bool has_heard(std::uint8_t path) const { return (heard_ >> path & 1U) != 0; }
    void note(std::uint8_t path, std::uint32_t counter);

    Paths& paths_;
    const wire::Header& header_;
    Time now_;
    unsigned heard_ = 0;
    std::uint32_t latest_;
    /// For each path heard of, its latest transmission that is known to have arrived.
    std::array<std::uint32_t, wire::kMaxPaths> counters_;
    std::array<Time, wire::kMaxPaths> sent_at_{};
  };

  enum class Need : std::uint8_t { nothing, small_probe, full_probe, resend_its_frames };
  /// Call for each path after an ack. It takes a path down by asking for its frames to be resent.
  Need check(std::uint8_t path, std::uint32_t full_size, Time now);

 private:
  struct Path {
    Route route;
    RoundTrip round_trip{};
    /// The same for paths that end at the same rail of the peer's.
    std::uint8_t remote = 0;
    /// It is one of several source ports between its two rails.
    bool shares_rails = false;
    bool up = false;
    std::uint8_t unanswered_probes = 0;
    std::uint16_t frames_in_flight = 0;
    std::uint32_t bytes_in_flight = 0;
    /// Averages over large frames: the bytes in flight when one left, and its time until the ack.
    float usual_bytes = 1;
    float usual_ns = 0;
    /// When it last delivered something, or began to have frames in flight.
    Time active_at{};
    /// The first probe that is unanswered, and the latest.
    Time suspected_at = kNever;
    Time probed_at{};
    std::uint32_t probe_counter = 0;
    /// An earlier probe of the same size, whose answer may still come.
    std::uint32_t first_probe_counter = 0;
    Time first_probed_at{};
    std::uint32_t probe_size = 0;

    /// The time until the ack of a frame that left now.
    [[nodiscard]] float cost_ns(std::uint32_t frame_size) const;
    /// Returns whether that brought it up.
    bool note_probe_answered(Duration elapsed);
  };

  [[nodiscard]] Room room_on(const Path& path, std::uint32_t frame_size) const;
  void take_off(const SendFrame& frame);

  std::array<Path, wire::kMaxPaths> paths_;
  std::uint32_t frames_in_flight_ = 0;
  std::uint32_t frames_since_probe_ = 0;
  std::uint8_t size_ = 0;
  std::uint8_t latest_choice_ = 0;
  std::uint16_t flight_;
  std::span<const Rail> rails_;
  Route answer_route_;
  /// When the latest transmission that is known to have arrived, by any path, left.
  Time confirmed_sent_at_{};
  /// When a large frame was last sent.
  Time bulk_sent_at_{};
};

}  // namespace tern::transport
