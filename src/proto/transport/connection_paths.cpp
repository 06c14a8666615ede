// How a connection uses several paths, and follows the path MTU.
#include <array>
#include <new>

#include "proto/transport/connection.hpp"

namespace tern::transport {
namespace {

constexpr std::array<std::byte, wire::kLargestFrame> kPadding{};
constexpr unsigned kProbesBeforeSpares = 3;
constexpr unsigned kProbesToDespair = 8;

}  // namespace

void Connection::open_paths(const wire::RailList& theirs) {
  const std::span<const Rail> rails = host_.options.rails;
  paths_ = new (host_.path_sets.take())
      Paths(pair_rails(route_, rails, theirs), rails, flight_to_a_rail(), round_trip_);
}

void Connection::spread() {
  open_paths({});
  sent_.for_each_sent([&](SendFrame& frame) { paths_->add_in_flight(frame, 0, now()); });
  spread_late_ = true;
  wake_by(rest_due());
}

void Connection::close_paths() {
  if (paths_ != nullptr) {
    host_.path_sets.give(std::exchange(paths_, nullptr));
    acks_.note_transmission_on(0, acks_.echo(), now());
    spread_late_ = false;
  }
}

[[gnu::noinline]] void Connection::note_irregular_arrival(const wire::Header& header,
                                                          const Address& from) {
  if ((header.flags & wire::kNoEcho) != 0) {
    return;
  }
  if (paths_ == nullptr) {
    spread();
  }
  acks_.note_transmission_on(header.path(), header.counter, host_.scheduler.earliest_arrival());
  paths_->note_arrival(header.path(), from, host_.scheduler.arrival_rail());
}

[[gnu::noinline]] SendWindow::AckEffect Connection::acknowledge_on_paths(const wire::Header& header,
                                                                         mem::Bytes ranges) {
  if (header.echo_path() >= paths_->size()) {
    return {.valid = false};
  }
  Paths::Evidence evidence(*paths_, header, now());
  SendWindow::AckEffect effect = sent_.acknowledge(Ack::in(header, ranges), evidence);
  if (!effect.valid || state_ != State::established) {
    return effect;
  }
  held_ = false;
  const Paths::Evidence::Result result = evidence.finish();
  if (result.probe_sent_at != kNever) {
    prober_.reset_backoff();
    effect.echo_sent_at = result.probe_sent_at;
  }
  host_.counters.paths_up += result.path_came_up ? 1 : 0;
  for (std::uint8_t path = 0; path < paths_->size(); ++path) {
    const Paths::Need need = paths_->check(path, mtu_.size(), now());
    if (need == Paths::Need::resend_its_frames) {
      sent_.declare_path_lost(path);
      ++host_.counters.paths_down;
    } else if (need != Paths::Need::nothing) {
      send_probe(path, need == Paths::Need::full_probe ? mtu_.size() : wire::kFrameOverhead);
    }
  }
  sent_.limit_flight(sent_.flight(), paths_->flight());
  return effect;
}

// A tail probe or a keepalive takes every path, since any may be the one that works.
[[gnu::noinline]] void Connection::send_path_probes() {
  // When nothing else answers, even a narrow path will do.
  const std::size_t full_size =
      prober_.unanswered() < kProbesToDespair ? mtu_.size() : wire::kSmallestMaxFrame;
  prober_.mark_sent(counter_, now());
  for (std::uint8_t path = 0; path < paths_->size(); ++path) {
    // Full frames on every spare port would only add to a queue that made the ack late.
    if (paths_->is_up(path) || !paths_->is_spare(path) ||
        prober_.unanswered() > kProbesBeforeSpares) {
      send_probe(path, paths_->is_up(path) ? wire::kFrameOverhead : full_size);
    }
  }
  tail_requested_ack_ = true;
  wait_for_answer();
}

// One that finds no room counts as lost.
void Connection::send_probe(std::uint8_t path, std::size_t size) {
  wire::Header header = next_header(wire::FrameType::probe);
  header.set_path(path);
  header.sequence = static_cast<std::uint32_t>(identity_.local_id);
  host_.send_on(slot_, paths_ != nullptr ? paths_->route(path) : route_, header,
                std::span(kPadding).first(size - wire::kFrameOverhead));
  if (paths_ != nullptr) {
    paths_->note_probe(path, counter_, static_cast<std::uint32_t>(size), now());
  }
  ++host_.counters.path_probes;
  ++counter_;
}

[[gnu::noinline]] void Connection::follow_mtu(const wire::Header& header) {
  const std::uint16_t before = mtu_.size();
  mtu_.note_echo(header.echo_path(), header.echo, now());
  if (mtu_.size() != before) {
    host_.counters.mtu_reductions += mtu_.size() < before ? 1U : 0U;
    host_.options.journal->note_frame_size(who(), mtu_.size());
    sent_.limit_body(static_cast<std::uint16_t>(mtu_.size() - wire::kFrameOverhead));
  }
  if (const std::uint16_t size = mtu_.probe_due(); size != 0) {
    mtu_.mark_sent(counter_);
    send_probe(mtu_.path(), size);
    send_probe(mtu_.path(), wire::kFrameOverhead);
  }
}

[[gnu::noinline]] void Connection::handle_piece(const wire::Frame& piece) {
  const std::optional<mem::Bytes> body = host_.reassembly.add(piece, now());
  if (!body) {
    reject();
  } else if (!body->empty()) {
    handle_data({piece.header, *body});
  } else if ((piece.header.flags & wire::kAckRequested) != 0) {
    ack_now();
  }
}

}  // namespace tern::transport
