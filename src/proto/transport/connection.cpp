// The data path of a connection.
#include "proto/transport/connection.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

namespace tern::transport {
namespace {

using Urgency = AckState::Urgency;

constexpr Duration kLongestProbeInterval = std::chrono::milliseconds(100);
constexpr Duration kLongestCloseInterval = std::chrono::milliseconds(20);
constexpr unsigned kCloseTries = 20;

}  // namespace

// As is every ack to an end that only receives.
inline bool Connection::is_old_news(const wire::Header& header) const {
  return sent_.frames() == 0 && header.ack == sent_.unacked().first &&
         wire::before(header.echo, counter_) && (header.flags & wire::kMarked) == 0 &&
         control_ == nullptr && prober_.unanswered() == 0 && !mtu_.is_active();
}

[[gnu::flatten, gnu::hot]] void Connection::handle_frame(const wire::Frame& frame,
                                                         const Address& from) {
  const wire::Header& header = frame.header;
  liveness_.heard(now());
  tally_.note_arrival(header.counter);
  // With nobody waiting for it, a piggybacked ack can be read after the application has replied.
  if (header.type == wire::FrameType::data && !tail_requested_ack_ && !wants_fill_ &&
      (header.flags & wire::kAckPartial) == 0 && paths_ == nullptr) {
    if (!is_old_news(header)) {
      host_.scheduler.postpone_ack(*this, header);
    }
  } else if (!handle_ack(header, header.type == wire::FrameType::ack ? frame.body : mem::Bytes{},
                         now())) [[unlikely]] {
    return;
  }
  if (paths_ == nullptr && ((header.flags & wire::kNoEcho) | header.path()) == 0) [[likely]] {
    acks_.note_transmission(header.counter, host_.scheduler.earliest_arrival());
  } else {
    note_irregular_arrival(header, from);
  }
  if (header.type != wire::FrameType::data || state_ != State::established) {
    handle_control(frame);
    return;
  }
  (header.flags & wire::kPiece) == 0 ? handle_data(frame) : handle_piece(frame);
  schedule();
}

[[gnu::noinline]] void Connection::handle_control(const wire::Frame& frame) {
  const wire::Header& header = frame.header;
  if (header.type == wire::FrameType::close) [[unlikely]] {
    host_.send_reset(answer_route(), {.version = identity_.version,
                                      .connection = header.connection,
                                      .sequence = static_cast<std::uint32_t>(identity_.remote_id)});
    const bool normal =
        mem::load<wire::CloseReason>(frame.body.data()) == wire::CloseReason::normal;
    end(normal ? Status::peer_closed : Status::protocol_error);
    return;
  }
  if (state_ != State::established) [[unlikely]] {
    // Our close frame, already being repeated, is the answer.
    ++host_.counters.dropped_no_connection;
    return;
  }
  if (header.type == wire::FrameType::probe) {
    // Before another frame takes its place as the echo.
    send_ack();
  } else if ((header.flags & wire::kAckRequested) != 0) {
    acks_.owe(Urgency::now);
  }
  schedule();
}

[[gnu::noinline, gnu::flatten, gnu::hot]] bool Connection::handle_ack(const wire::Header& header,
                                                                      mem::Bytes ranges,
                                                                      Time arrived) {
  const std::uint32_t frames_before = sent_.frames();
  // No window or pace would hold such traffic back, so its delay need not be followed.
  const bool is_sparse = frames_before == 1 && sent_.oldest_size() <= Pacer::kShortFrame;
  SendWindow::AckEffect effect{.valid = wire::before(header.echo, counter_)};
  if (effect.valid && paths_ != nullptr) [[unlikely]] {
    effect = acknowledge_on_paths(header, ranges);
  } else if (effect.valid &&
             (sent_.has_in_flight() || header.ack != sent_.unacked().first || !ranges.empty())) {
    EchoEvidence evidence{header.echo};
    effect = sent_.acknowledge(Ack::in(header, ranges), evidence);
  }
  if (!effect.valid) [[unlikely]] {
    reject();
    return false;
  }
  if (state_ != State::established) [[unlikely]] {
    return true;
  }
  const bool sampled = sample_round_trip(
      header, std::min(effect.echo_sent_at, prober_.take_answer(header.echo)), arrived);
  const bool may_grow = sent_.flight() < sent_.ceiling() && 2 * frames_before >= sent_.flight();
  if (control_ != nullptr || may_grow || sent_.has_overtaken() ||
      (header.flags & wire::kMarked) != 0 ||
      (sampled && !is_sparse && round_trip_.queueing() > queue_target())) [[unlikely]] {
    follow_congestion(header, sampled, frames_before);
  }
  if (effect.needless_resends != 0) [[unlikely]] {
    host_.counters.needless_retransmits += effect.needless_resends;
    round_trip_.widen_reordering();
  } else if (effect.needed_resends != 0) [[unlikely]] {
    round_trip_.confirm_loss();
  }
  if (mtu_.is_active()) [[unlikely]] {
    follow_mtu(header);
  }
  if (sent_.has_overtaken()) [[unlikely]] {
    if (sent_.is_stuck(host_.options.settings.peer_timeout)) {
      abort(Status::path_broken);
      return false;
    }
    detect_losses();
  }
  if (effect.freed_frames) {
    prober_.reset_backoff();
    wait_for_answer();
    host_.listener.on_acked(slot_);
  }
  return true;
}

bool Connection::sample_round_trip(const wire::Header& header, Time sent_at, Time arrived) {
  const bool is_sound = sent_at <= arrived && header.ack_delay != wire::kAckDelayUnknown;
  if (is_sound) {
    round_trip_.sample(arrived - sent_at, header.held(), arrived);
  }
  return is_sound;
}

void Connection::handle_data(const wire::Frame& frame) {
  using Arrival = ReceiveWindow::Arrival;
  const bool had_gap = received_.has_gap();
  const Arrival arrival = received_.accept(frame.header.sequence);
  if (arrival == Arrival::in_order && !had_gap) [[likely]] {
    acks_.owe_for_frame((frame.header.flags & wire::kAckRequested) != 0, now());
    wake_by(acks_.deadline());
  } else {
    acks_.owe(Urgency::now);
    if (arrival == Arrival::duplicate) {
      ++host_.counters.dropped_duplicate;
      return;
    }
    if (arrival == Arrival::out_of_window) {
      ++host_.counters.dropped_out_of_window;
      return;
    }
    host_.counters.frames_out_of_order += arrival == Arrival::out_of_order ? 1 : 0;
  }
  if (!host_.listener.on_records(slot_, frame.body)) [[unlikely]] {
    reject();
  }
}

void Connection::handle_timer() {
  const Duration timeout = host_.options.settings.peer_timeout;
  if (rejected_) {
    reject();
    return;
  }
  held_ = false;
  tally_.sent = frames_sent();
  if (drain_limit_ <= now()) {
    abort(Status::close_timed_out);
    return;
  }
  const Liveness::Verdict verdict = liveness_.check(now(), timeout);
  if (verdict == Liveness::Verdict::dead || doubt_limit() <= now()) {
    end(doubt_limit() != kNever ? Status::secret_mismatch : Status::peer_unreachable);
    return;
  }
  if (verdict == Liveness::Verdict::probe) {
    prober_.request();
  }
  if (prober_.due() <= now()) {
    if (state_ == State::closing && prober_.unanswered() >= kCloseTries) {
      end(Status::closed);
      return;
    }
    handle_probe_timer();
  }
  if (loss_check_ <= now()) {
    detect_losses();
  }
  if (acks_.deadline() <= now()) {
    acks_.owe(Urgency::now);
  }
  if (rest_due() <= now()) {
    rest();
  }
  if (keys_idle_at() <= now()) {
    host_.sealer->sleep(slot_);
  }
  wake_by(std::min({liveness_.deadline(timeout), rest_due(), keys_idle_at(), prober_.due(),
                    loss_check_, acks_.deadline(), drain_limit_}));
  schedule();
}

bool Connection::is_timing_out() const {
  return prober_.unanswered() != 0 &&
         prober_.interval(probe_delay(), kLongestProbeInterval) >= Prober::kTimeout;
}

// A tail probe is only an ack that asks for one back: the echo in the answer shows what was lost,
// so a peer that merely stalled costs no resend. A long silence also resends the oldest frame.
void Connection::handle_probe_timer() {
  if (state_ == State::established) {
    if (is_timing_out()) {
      ++host_.counters.timeouts;
      sent_.declare_oldest_lost();
    } else {
      ++host_.counters.tail_probes;
    }
  }
  prober_.stop();
  prober_.request();
}

void Connection::detect_losses() {
  loss_check_ = sent_.detect_losses(now(), [&](const SendFrame& frame) {
    return round_trip_.loss_delay(paths_ != nullptr ? paths_->round_trip(frame.path) : round_trip_);
  });
  wake_by(loss_check_);
}

Duration Connection::probe_delay() const {
  return round_trip_.probe_delay() + (tail_requested_ack_ ? Duration{0} : kAckDelay);
}

void Connection::wait_for_answer() {
  if (state_ == State::established && !sent_.has_in_flight()) {
    prober_.stop();
    return;
  }
  prober_.wait(now(), probe_delay(),
               state_ == State::closing ? kLongestCloseInterval : kLongestProbeInterval);
  wake_by(prober_.due());
}

void Connection::requeue() {
  const bool may_send = !held_;
  if (seal_due_ || (may_send && sent_.has_sendable()) || acks_.urgency() == Urgency::now ||
      prober_.wanted() || (wants_fill_ && !sent_.is_full())) {
    move_to(Queue::ready);
  } else if ((may_send && (sent_.has_unsent() || wants_ack_)) ||
             acks_.urgency() == Urgency::next_turn) {
    move_to(Queue::deferred);
  } else {
    move_to(Queue::none);
  }
}

void Connection::move_to(Queue queue) {
  if (queue == queue_) {
    return;
  }
  if (queue_ != Queue::none) {
    mem::List<Connection>::remove(*this);
  }
  if (queue != Queue::none) {
    (queue == Queue::ready ? host_.scheduler.ready_ : host_.scheduler.deferred_).push_back(*this);
  }
  queue_ = queue;
}

void Connection::stop_deferring() {
  sent_.seal();
  if (acks_.urgency() == Urgency::next_turn) {
    acks_.owe(Urgency::now);
  }
  if (wants_ack_ && !sent_.has_unsent()) {
    wants_ack_ = false;
    if (sent_.has_in_flight() && !tail_requested_ack_) {
      prober_.request();
    }
  }
  move_to(Queue::ready);
}

void Connection::transmit() {
  if (state_ == State::established && wants_fill_ && !sent_.is_full()) {
    // The listener may itself ask for another fill.
    wants_fill_ = false;
    const bool more = host_.listener.on_writable(
        slot_,
        paths_ != nullptr ? host_.scheduler.room() : host_.scheduler.batch(route_.rail).room());
    wants_fill_ |= more;
    seal_due_ = true;
  }
  if (std::exchange(seal_due_, false)) {
    sent_.seal();
  }
  if (state_ == State::established) [[likely]] {
    // Only an ack frame can list ranges, so under loss it goes first.
    if (acks_.urgency() == Urgency::now && received_.has_gap()) [[unlikely]] {
      send_ack();
    }
    send_data();
    if (paths_ != nullptr && prober_.wanted()) [[unlikely]] {
      send_path_probes();
    }
    if (acks_.urgency() == Urgency::now || prober_.wanted()) {
      send_ack();
    }
  } else if (prober_.wanted()) {
    send_probe_of_state();
  }
  move_to(Queue::none);
  requeue();
  watch_keys();
}

wire::Header Connection::next_header(wire::FrameType type) const {
  return {.version = identity_.version,
          .type = type,
          .flags = static_cast<std::uint8_t>(acks_.flags() |
                                             (received_.has_gap() ? wire::kAckPartial : 0)),
          .paths = acks_.echo_paths(),
          .ack_delay = acks_.echo_delay(now()),
          .connection = identity_.outgoing_label(),
          .ack = received_.next(),
          .counter = counter_,
          .echo = acks_.echo()};
}

[[gnu::noinline, gnu::flatten, gnu::hot]] void Connection::send_data() {
  if (sent_.has_sendable()) {
    const bool is_plain = paths_ == nullptr && host_.sealer == nullptr &&
                          (control_ == nullptr || !control_->pacer.is_pacing());
    is_plain ? send_frames<false>() : send_frames_in_general();
  }
}

[[gnu::noinline, gnu::flatten, gnu::hot]] void Connection::send_frames_in_general() {
  send_frames<true>();
}

// Sets `held_` if the frame has to wait.
Paths::Choice Connection::choose_path(const SendFrame& frame) {
  held_ = control_ != nullptr && !control_->pacer.allows(frame.size(), now());
  if (held_) {
    wake_by(control_->pacer.next());
  }
  if (held_ || paths_ == nullptr) {
    return {};
  }
  const Paths::Choice choice = paths_->choose(frame.size(), sent_.frames(), host_.scheduler);
  held_ = choice.room == Paths::Room::none && frame.state != SendFrame::State::lost;
  return choice;
}

template <bool kGeneral>
void Connection::send_frames() {
  wire::Header header = next_header(wire::FrameType::data);
  const std::uint8_t flags = header.flags;
  SendFrame* last_sent = nullptr;
  while (sent_.has_sendable()) {
    SendFrame& frame = sent_.next_sendable(last_sent);
    const bool resend = frame.state == SendFrame::State::lost;
    const bool newest = !resend && frame.next == nullptr;
    const Paths::Choice choice = kGeneral ? choose_path(frame) : Paths::Choice{};
    const Route* route = &route_;
    if (kGeneral && paths_ != nullptr) {
      route = &paths_->route(choice.path);
      header.set_path(choice.path);
    }
    const TransmitBatch& batch = host_.scheduler.batch(route->rail);
    if (batch.room() == 0 || (kGeneral && held_)) {
      break;
    }
    const bool request =
        resend || (newest && (wants_ack_ || sent_.is_full())) || choice.room != Paths::Room::plenty;
    header.flags = request ? flags | wire::kAckRequested : flags;
    header.sequence = frame.sequence;
    header.counter = counter_;
    const bool regular =
        !resend && frame.size() <= mtu_.size() && !batch.mapped().may_hold(frame.borrowed);
    // If the header itself left this function, it would be built in memory and read back slowly.
    if (!(regular ? host_.send_copy<kGeneral>(slot_, *route, header, frame)
                  : send_irregular(*route, header.path(), request, frame))) [[unlikely]] {
      break;
    }
    if (kGeneral && paths_ != nullptr) {
      paths_->note_sent(frame, header.path(), now());
    }
    if (kGeneral && control_ != nullptr) {
      control_->pacer.note_sent(frame.size(), now());
    }
    sent_.mark_sent(frame, counter_++, now());
    tail_requested_ack_ = request;
    wants_ack_ = wants_ack_ && !newest;
    last_sent = &frame;
  }
  if (last_sent != nullptr) {
    if (!received_.has_gap()) {
      acks_.settle();
    }
    wait_for_answer();
  }
}

// A resend, a frame that the path has become too narrow for, or one from registered memory. It
// leaves `counter_` at that of the last frame added.
[[gnu::noinline]] bool Connection::send_irregular(const Route& route, std::uint8_t path,
                                                  bool requests_ack, SendFrame& frame) {
  wire::Header header = next_header(wire::FrameType::data);
  header.flags |= requests_ack ? wire::kAckRequested : std::uint8_t{0};
  header.sequence = frame.sequence;
  header.set_path(path);
  const bool resend = frame.state == SendFrame::State::lost;
  sent_.recall_attachment(frame);
  bool sent = false;
  const bool may_probe = has(wire::kFeatureProbes);
  // Only the oldest, since more packets would make congestion worse.
  const bool hopeless =
      may_probe && frame.sequence == sent_.unacked().first && MtuSearch::is_hopeless(frame);
  if (frame.size() > mtu_.size() || hopeless) {
    sent = host_.send_pieces(slot_, route, header, frame, counter_);
  } else {
    sent = (!resend && host_.send_attached(route, header, frame)) ||
           host_.send_copy<true>(slot_, route, header, frame);
    if (resend && may_probe) {
      mtu_.note_loss(frame);
    }
  }
  if (resend && sent) {
    ++host_.counters.retransmits;
    ++tally_.resent;
    host_.options.journal->note_resend(who(), frame.sequence);
    if (control_ != nullptr) {
      control_->congestion.note_resend();
    }
  }
  return sent;
}

void Connection::send_ack() {
  std::array<wire::AckRange, wire::kMaxAckRanges> storage;
  const ReceiveWindow::Ranges ranges = received_.ranges(storage);
  const bool probes = prober_.wanted() && paths_ == nullptr;
  Route route = answer_route();
  route.express = !probes && host_.options.rails[route.rail].carrier == Carrier::verbs &&
                  has(wire::kFeatureProbes);
  wire::Header header = next_header(wire::FrameType::ack);
  header.flags =
      static_cast<std::uint8_t>(acks_.flags() | (ranges.complete ? 0 : wire::kAckPartial) |
                                (probes ? wire::kAckRequested : 0) |
                                (route.express || paths_ != nullptr ? wire::kNoEcho : 0));
  if (!host_.send_on(slot_, route, header, std::as_bytes(ranges.listed))) [[unlikely]] {
    return;
  }
  ++host_.counters.acks_sent;
  acks_.settle();
  if (probes) {
    prober_.mark_sent(counter_, now());
    tail_requested_ack_ = true;
    wait_for_answer();
  }
  ++counter_;
}

}  // namespace tern::transport
