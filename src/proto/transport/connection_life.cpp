// How a connection opens and ends.
#include <algorithm>
#include <chrono>

#include "proto/transport/connection.hpp"
#include "proto/transport/peer_table.hpp"

namespace tern::transport {
namespace {

constexpr Duration kLongestDoubt = std::chrono::milliseconds(500);
// Longer than paths differ, since frames from before a sleep count as replays.
constexpr Duration kKeysIdleAfter = std::chrono::milliseconds(100);

}  // namespace

Connection::Connection(Host& host, Slot slot)
    : sent_(host.send_frames, host.options.settings.send_frames, host.scheduler.attachments()),
      host_(host),
      slot_(slot),
      received_(host.bitmaps, static_cast<std::uint32_t>(host.options.settings.window_frames)) {}

void Connection::open(const Address& address, std::uint8_t rail, std::uint64_t local_id,
                      std::uint32_t first_number) {
  state_ = State::connecting;
  route_ = {.to = address, .from_port = host_.options.port, .rail = rail};
  identity_ = {.local_id = local_id,
               .first_sequence = first_number,
               .version = host_.options.highest_version};
  counter_ = first_number;
  round_trip_ = {};
  tally_ = {};
  liveness_.heard(now());
  wake_by(liveness_.deadline(host_.options.settings.peer_timeout));
  host_.peers.note_opened(slot_);
  host_.listener.on_opening(slot_);
  prober_.request();
  schedule();
}

void Connection::handle_challenge(const wire::Header& header, const wire::Greeting& greeting) {
  loss_check_ = kNever;
  // A repeated challenge draws no further hello, so that duplicates cannot multiply.
  if (greeting.cookie != identity_.cookie) {
    sample_round_trip(header, prober_.take_answer(header.echo), now());
    identity_.cookie = greeting.cookie;
    prober_.request();
    schedule();
  }
}

void Connection::handle_refusal(const wire::Greeting& greeting) {
  identity_.lowest_version = greeting.lowest_version;
  identity_.highest_version = greeting.highest_version;
  liveness_.heard(now());
  identity_.features = greeting.features & wire::kFeatureSecret;
  end(greeting.refusal == wire::Refusal::version  ? Status::version_mismatch
      : greeting.refusal == wire::Refusal::secret ? Status::secret_mismatch
                                                  : Status::peer_refused);
}

void Connection::doubt(const wire::Greeting& greeting) {
  identity_.features = greeting.features & wire::kFeatureSecret;
  loss_check_ = std::min(loss_check_, now() + kLongestDoubt);
  wake_by(loss_check_);
}

Time Connection::keys_idle_at() const {
  if (host_.sealer == nullptr || !host_.sealer->is_awake(slot_)) {
    return kNever;
  }
  return last_busy() + kKeysIdleAfter;
}

void Connection::establish(const wire::Header& header, const wire::Offer& offer) {
  const Options& options = host_.options;
  const wire::Greeting& greeting = offer.greeting;
  if (header.type == wire::FrameType::welcome) {
    sample_round_trip(header, prober_.take_answer(header.echo), now());
  }
  state_ = State::established;
  prober_ = {};
  loss_check_ = kNever;
  if (offer.proof) {
    host_.sealer->agree(slot_, offer.proof->nonce, identity_.first_sequence, header.sequence);
  }
  identity_.remote_id = greeting.connection;
  identity_.lowest_version = greeting.lowest_version;
  identity_.highest_version = greeting.highest_version;
  identity_.version = std::min(options.highest_version, greeting.highest_version);
  route_.single_frames = (greeting.link_flags & wire::kNeedsSingleFrames) != 0;

  const std::uint16_t max_frame = std::min(options.link.max_frame, greeting.max_frame);
  peer_queue_ = greeting.queue_frames;
  queue_target_us_ = std::max(host_.greeting().queue_target_us, greeting.queue_target_us);
  mtu_ = MtuSearch(max_frame);
  sent_.restart(identity_.first_sequence,
                {.body = static_cast<std::uint16_t>(max_frame - wire::kFrameOverhead),
                 .span = greeting.window_frames});
  sent_.limit_flight(first_window(), flight_to_a_rail());
  identity_.features = options.features & greeting.features;
  if (has(wire::kFeatureProbes) && has(wire::kFeaturePaths) &&
      (offer.rails.has_several_paths() || list_rails(options.rails).has_several_paths())) {
    open_paths(offer.rails);
  } else if (!has(wire::kFeatureLatePaths)) {
    identity_.features &= ~wire::kFeaturePaths;
  }
  received_.restart(header.sequence);
  acks_.restart(header.counter, now());
  liveness_.heard(now());
  liveness_.let_peer_ask_first(identity_.local_id > identity_.remote_id);
  tally_.next_counter = header.counter + 1;
  ++host_.counters.connections_opened;
  host_.options.journal->note_connected(who());
  note_instance(header);
  host_.listener.on_established(slot_, identity_.first_sequence, header.sequence);
}

void Connection::note_instance(const wire::Header& header) {
  if (has(wire::kFeatureInstances) && header.ack != 0) {
    host_.listener.on_instance(slot_, header.ack);
  }
}

void Connection::send_welcome() {
  send_greeting(wire::FrameType::welcome);
}

bool Connection::send_greeting(wire::FrameType type) {
  wire::Header header = next_header(type);
  header.flags = header.paths = 0;
  header.connection = identity_.remote_id;
  header.sequence = identity_.first_sequence;
  header.ack = host_.instance;
  wire::Greeting greeting = host_.greeting();
  greeting.connection = identity_.local_id;
  greeting.cookie = identity_.cookie;
  const wire::RailList rails = list_rails(host_.options.rails);
  Host::Nonces nonces;
  if (host_.sealer != nullptr) {
    nonces = {host_.sealer->own_nonce(slot_), host_.sealer->their_nonce(slot_)};
  }
  const bool sent = host_.send_greeting(route_, header, greeting, rails.as_extension(), nonces);
  ++counter_;
  return sent;
}

bool Connection::send_close(wire::CloseReason reason) {
  bool sent = false;
  const std::uint8_t count = paths_ != nullptr ? paths_->size() : std::uint8_t{1};
  for (std::uint8_t path = 0; path < count; ++path) {
    wire::Header header = next_header(wire::FrameType::close);
    header.set_path(path);
    sent |= host_.send_on(slot_, paths_ != nullptr ? paths_->route(path) : route_, header,
                          mem::bytes_of(reason));
    ++counter_;
  }
  return sent;
}

void Connection::send_probe_of_state() {
  const std::uint32_t counter = counter_;
  if (state_ == State::connecting ? send_greeting(wire::FrameType::hello)
                                  : send_close(wire::CloseReason::normal)) {
    prober_.mark_sent(counter, now());
    wait_for_answer();
  }
}

void Connection::begin_drain() {
  host_.peers.publish(slot_, Status::closed);
  if (state_ == State::established) {
    request_ack();
    schedule();
  }
  drain_limit_ = std::min(drain_limit_, now() + host_.options.settings.close_timeout);
  wake_by(drain_limit_);
}

void Connection::close() {
  if (state_ == State::connecting) {
    end(Status::closed);
    return;
  }
  state_ = State::closing;
  sent_.clear();
  acks_.settle();
  wants_ack_ = false;
  prober_ = {};
  prober_.request();
  schedule();
}

void Connection::abort(Status cause) {
  if (state_ != State::connecting) {
    send_close(cause == Status::protocol_error ? wire::CloseReason::protocol_error
                                               : wire::CloseReason::normal);
  }
  end(cause);
}

void Connection::reject_soon() {
  rejected_ = true;
  wake_by(now());
}

[[gnu::noinline]] void Connection::reject() {
  ++host_.counters.dropped_malformed;
  abort(Status::protocol_error);
}

[[gnu::noinline]] void Connection::end(Status cause) {
  host_.counters.connections_ended += state_ != State::connecting ? 1 : 0;
  // Once we have said that we close, whatever ends the wait for an answer is no failure.
  if (state_ == State::closing) {
    cause = Status::closed;
  }
  state_ = State::idle;
  host_.options.journal->note_ended(who(), cause);
  sent_.recall_attachments();
  host_.peers.publish(slot_, cause);
  host_.listener.on_ended(slot_, cause);

  identity_.local_id = 0;
  sent_.clear();
  received_.restart(0);
  acks_ = {};
  prober_ = {};
  close_paths();
  end_congestion_control();
  held_ = wants_fill_ = wants_ack_ = seal_due_ = rejected_ = tail_requested_ack_ = false;
  loss_check_ = drain_limit_ = kNever;
  let_go();
  host_.peers.note_ended(slot_);
}

void Connection::let_go() {
  if (host_.sealer != nullptr) {
    host_.sealer->end(slot_);
  }
  if (host_.scheduler.postponed_.connection == this) {
    host_.scheduler.postponed_.connection = nullptr;
  }
  move_to(Queue::none);
  host_.scheduler.timers_.cancel(*this);
}

}  // namespace tern::transport
