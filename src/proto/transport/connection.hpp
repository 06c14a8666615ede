#pragma once

#include <cstdint>

#include <tern/status.hpp>

#include "mempool/datagram.hpp"
#include "mempool/intrusive_list.hpp"
#include "proto/transport/ack_state.hpp"
#include "proto/transport/host.hpp"
#include "proto/transport/liveness.hpp"
#include "proto/transport/mtu_search.hpp"
#include "proto/transport/paths.hpp"
#include "proto/transport/prober.hpp"
#include "proto/transport/receive_window.hpp"
#include "proto/transport/round_trip.hpp"
#include "proto/transport/send_window.hpp"
#include "proto/transport/tally.hpp"
#include "proto/transport/timer_heap.hpp"
#include "proto/wire/frame.hpp"

namespace tern::transport {

/// What keeps a worker from sending faster to a peer. docs/monitoring.md explains each.
enum class Limit : std::uint8_t {
  application,
  window,
  credit,
  congestion,
  pool,
  link,
  receiver,
  engine
};

/// Reliable, unordered frames to and from one peer. It joins the mechanisms that it holds: frames
/// and timers come in through handle_*, and frames go out through transmit().
///
/// One object serves each connection, one after another, that its slot has.
class Connection final : public mem::Hook<>, public Timer {
 public:
  enum class State : std::uint8_t { idle, connecting, established, closing };

  /// Who the two ends are.
  struct Identity {
    std::uint64_t local_id = 0;
    std::uint64_t remote_id = 0;
    /// From the peer's latest challenge.
    std::uint64_t cookie = 0;
    std::uint32_t first_sequence = 0;
    /// Those in use.
    std::uint32_t features = 0;
    std::uint8_t version = 0;
    /// The wire versions that the peer offered, if it has.
    std::uint8_t lowest_version = 0;
    std::uint8_t highest_version = 0;

    [[nodiscard]] std::uint64_t incoming_label() const { return wire::label(local_id, remote_id); }
    [[nodiscard]] std::uint64_t outgoing_label() const { return wire::label(remote_id, local_id); }
  };

  Connection(Host& host, Slot slot);

  // The life cycle, in connection_life.cpp.

  /// Starts sending hellos.
  void open(const Address& address, std::uint8_t rail, std::uint64_t local_id,
            std::uint32_t first_number);
  /// Takes a challenge or a refusal, or the hello or welcome that completes the handshake.
  void handle_challenge(const wire::Header& header, const wire::Greeting& greeting);
  void handle_refusal(const wire::Greeting& greeting);
  /// An answer to a hello did not prove the secret. Anyone could have sent it, so the connection
  /// ends only if no better one follows soon.
  void doubt(const wire::Greeting& greeting);
  void establish(const wire::Header& header, const wire::Offer& offer);
  /// From a hello, a welcome or a reset.
  void note_instance(const wire::Header& header);
  void send_welcome();
  /// Refuses new sends, and aborts with `close_timed_out` unless close() follows in time.
  void begin_drain();
  /// Stops taking frames, and tells the peer until it answers or the tries run out.
  void close();
  /// Tells the peer once, and ends now.
  void abort(Status cause);
  /// Aborts with `protocol_error` at the next turn, for callers that cannot have it end now.
  void reject_soon();
  void end(Status cause);
  /// Of its keys and of the scheduler.
  void let_go();
  /// Call after its keys may have been expanded, so that they are wiped once it is idle.
  void watch_keys() {
    if (host_.sealer != nullptr) [[unlikely]] {
      wake_by(keys_idle_at());
    }
  }

  // The data path, in connection.cpp.

  void handle_frame(const wire::Frame& frame, const Address& from);
  /// The frame about to be handled has an ECN mark.
  void note_mark();
  /// False if the ack has ended the connection.
  bool handle_ack(const wire::Header& header, mem::Bytes ranges, Time arrived);
  void handle_timer() override;
  void transmit();
  void stop_deferring();

  /// Fetches what it points to that an ack needs.
  void prefetch_for_ack() const {
    sent_.prefetch_oldest();
    if (control_ != nullptr) {
      mem::prefetch(*control_);
    }
  }

  /// Add records here, then call schedule().
  SendWindow& window() { return sent_; }
  [[nodiscard]] const SendWindow& window() const { return sent_; }
  /// Queues the connection for whatever it now has to send.
  void schedule() {
    if (queue_ != Queue::ready) {
      requeue();
    }
  }
  /// A quicker schedule(), for when short records have been added and nothing else has changed.
  void schedule_packed() {
    if (host_.scheduler.lone_message_) {
      // The queues would be a good part of its latency.
      sent_.seal();
      send_data();
      if (!sent_.has_unsent()) [[likely]] {
        return;
      }
    }
    schedule_behind();
  }
  /// The same, given that no lone message is expected.
  void schedule_behind() {
    const Queue needed =
        sent_.unsent_frames() > host_.scheduler.least_burst_ ? Queue::ready : Queue::deferred;
    if (needed > queue_) {
      move_to(needed);
    }
  }
  /// For records added on the peer's behalf. Urgent ones leave after this burst, the others as a
  /// packed message does.
  void schedule_answer(bool urgent) {
    seal_due_ |= urgent;
    schedule();
  }
  /// Asks for Listener::on_writable as soon as the window has room.
  void request_fill() {
    wants_fill_ = true;
    schedule();
  }
  /// Someone waits for the ack of what has been added so far.
  void request_ack() { wants_ack_ = true; }
  /// Asks the peer for a sign of life.
  void probe() {
    prober_.request();
    schedule();
  }
  /// The peer is known to wait for the ack of the frame being handled.
  void ack_now() { acks_.owe(AckState::Urgency::now); }

  [[nodiscard]] Time now() const { return host_.scheduler.now(); }
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] Slot slot() const { return slot_; }
  [[nodiscard]] const Identity& identity() const { return identity_; }
  /// Whether a reset from one of the peer's other addresses can be believed. Some address that it
  /// listed may be another's.
  [[nodiscard]] bool trusts_reset_from(const Address& address) const {
    return paths_ != nullptr && (state_ == State::closing || paths_->reaches(address));
  }
  [[nodiscard]] bool has(std::uint32_t feature) const {
    return (identity_.features & feature) != 0;
  }
  [[nodiscard]] std::uint8_t rail() const { return route_.rail; }
  [[nodiscard]] const RoundTrip& round_trip() const { return round_trip_; }
  [[nodiscard]] Duration queue_target() const {
    return std::chrono::microseconds(queue_target_us_);
  }
  [[nodiscard]] std::uint64_t frames_sent() const {
    return tally_.sent_given(counter_ - identity_.first_sequence);
  }
  [[nodiscard]] Time last_heard() const { return liveness_.last_heard(); }

  // In connection_report.cpp.

  struct Report {
    State state;
    Route route;
    Limit limit;
    Tally tally;
    RoundTrip round_trip;
    Duration silence;
    MtuSearch mtu;
    std::uint32_t in_flight;
    std::uint32_t window;
    std::uint32_t paths_up;
  };
  [[nodiscard]] Report report() const;
  /// The host's settings have changed.
  void follow_settings();

 private:
  enum class Queue : std::uint8_t { none, deferred, ready };

  void wake_by(Time deadline) { host_.scheduler.timers_.fire_by(*this, deadline); }
  void requeue();
  void move_to(Queue queue);
  [[nodiscard]] wire::Header next_header(wire::FrameType type) const;

  [[nodiscard]] Journal::Who who() const;
  [[nodiscard]] Limit limit() const;

  [[nodiscard]] Time doubt_limit() const {
    return state_ == State::connecting ? loss_check_ : kNever;
  }
  [[nodiscard]] Time last_busy() const { return sent_.frames() == 0 ? last_heard() : now(); }
  [[nodiscard]] Time keys_idle_at() const;
  void reject();
  [[nodiscard]] bool is_old_news(const wire::Header& header) const;
  bool sample_round_trip(const wire::Header& header, Time sent_at, Time arrived);
  void handle_data(const wire::Frame& frame);
  void handle_control(const wire::Frame& frame);
  [[nodiscard]] bool is_timing_out() const;
  void handle_probe_timer();
  void detect_losses();
  void wait_for_answer();
  [[nodiscard]] Duration probe_delay() const;

  void send_data();
  void send_frames_in_general();
  /// Unless it is `kGeneral`, there is one path, no pacing and no secret.
  template <bool kGeneral>
  void send_frames();
  [[nodiscard]] Paths::Choice choose_path(const SendFrame& frame);
  bool send_irregular(const Route& route, std::uint8_t path, bool requests_ack, SendFrame& frame);
  void send_ack();
  void send_probe_of_state();
  bool send_greeting(wire::FrameType type);
  bool send_close(wire::CloseReason reason);

  // Several paths, and the path MTU, in connection_paths.cpp.

  void open_paths(const wire::RailList& theirs);
  /// Opens paths that the handshake did not.
  void spread();
  void close_paths();
  [[nodiscard]] const Route& answer_route() const {
    return paths_ != nullptr ? paths_->answer_route() : route_;
  }
  void note_irregular_arrival(const wire::Header& header, const Address& from);
  SendWindow::AckEffect acknowledge_on_paths(const wire::Header& header, mem::Bytes ranges);
  void send_path_probes();
  void send_probe(std::uint8_t path, std::size_t size);
  void follow_mtu(const wire::Header& header);
  void handle_piece(const wire::Frame& piece);

  // Congestion, in connection_congestion.cpp.

  [[nodiscard]] std::uint16_t flight_to_a_rail() const;
  [[nodiscard]] std::uint16_t first_window() const {
    return std::min(Congestion::kFirstWindow, peer_queue_);
  }
  void follow_congestion(const wire::Header& header, bool sampled, std::uint32_t frames_before);
  /// The most frames in flight on all rails together.
  std::uint16_t renew_ceiling();
  void end_round();
  void end_congestion_control();
  /// When to give up the memory that only a busy connection needs.
  [[nodiscard]] Time rest_due() const;
  void rest();

  SendWindow sent_;
  Host& host_;
  Slot slot_;
  std::uint32_t counter_ = 0;
  State state_ = State::idle;
  Queue queue_ = Queue::none;
  bool wants_fill_ = false;
  bool wants_ack_ = false;
  bool seal_due_ = false;
  bool rejected_ = false;
  /// Whether the last data frame sent asked for its ack.
  bool tail_requested_ack_ = false;
  /// The best path is full, or the pacer says wait: nothing is sent until an ack or a timer.
  bool held_ = false;
  /// That of the handshake, which is also path 0.
  Route route_;
  /// Null while the window needs no attention.
  RateControl* control_ = nullptr;
  /// Null if there is only one.
  Paths* paths_ = nullptr;
  Identity identity_;
  ReceiveWindow received_;
  AckState acks_;
  RoundTrip round_trip_;
  Prober prober_;
  /// The next three fit in its padding.
  [[no_unique_address]] Liveness liveness_;
  /// From the two greetings.
  std::uint16_t peer_queue_ = 0;
  std::uint16_t queue_target_us_ = 0;
  /// The paths were not agreed in the handshake, so they can be given up.
  bool spread_late_ = false;
  Tally tally_;
  MtuSearch mtu_;
  /// Or, while connecting, when doubt becomes failure.
  Time loss_check_ = kNever;
  Time drain_limit_ = kNever;
};

}  // namespace tern::transport
