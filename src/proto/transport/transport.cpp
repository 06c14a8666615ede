#include "proto/transport/transport.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace tern::transport {
namespace {

using wire::FrameType;

std::string describe_versions(std::uint8_t lowest, std::uint8_t highest) {
  return lowest == highest ? fmt::format("version {}", lowest)
                           : fmt::format("versions {} to {}", lowest, highest);
}

}  // namespace

Transport::Transport(const Options& options, Scheduler& scheduler, Random& random,
                     Listener& listener, Counters& counters)
    : peers_(options.settings.max_peers, random),
      host_{
          scheduler,
          listener,
          counters,
          peers_,
          options.keys != nullptr
              ? std::make_unique<Sealer>(*options.keys, options.settings.max_peers,
                                         options.epoch_bits, counters)
              : nullptr,
          options,
          static_cast<std::uint32_t>(random.next()) | 1U,
          {SendFrame::block_bytes(options.link.max_frame),
           options.settings.send_frames +
               (SendWindow::kReservedFrames * options.settings.max_peers)},
          {ReceiveWindow::bitmap_bytes(static_cast<std::uint32_t>(options.settings.window_frames)),
           options.settings.max_peers},
          {sizeof(Paths), options.settings.max_peers},
          mem::ObjectPool<RateControl>(options.settings.max_peers),
          Reassembly(options.link.max_frame)},
      connections_(options.settings.max_peers),
      random_(random) {}

Transport::~Transport() {
  recall_attachments();
  for (Connection& connection : connections_) {
    connection.let_go();
  }
}

void Transport::recall_attachments() {
  for (Connection& connection : connections_) {
    connection.window().recall_attachments();
  }
}

void Transport::follow(const Settings& settings) {
  host_.options.settings = settings;
  for (Connection& connection : connections_) {
    connection.follow_settings();
  }
}

Connection* Transport::find_by_slot(std::uint64_t id_or_label) const {
  const Slot slot = slot_in(id_or_label);
  return slot < connections_.size() && connections_[slot].state() != Connection::State::idle
             ? &connections_[slot]
             : nullptr;
}

Connection* Transport::find_by_id(std::uint64_t id) const {
  Connection* connection = find_by_slot(id);
  return connection != nullptr && connection->identity().local_id == id ? connection : nullptr;
}

Connection* Transport::find_by_label(std::uint64_t label) const {
  Connection* connection = find_by_slot(label);
  if (connection == nullptr) {
    return nullptr;
  }
  // One that is still opening does not know its peer's part of the label.
  const std::uint64_t difference = connection->identity().incoming_label() ^ label;
  const bool matches = difference == 0 || (connection->state() == Connection::State::connecting &&
                                           (difference & wire::kPlainIdBits) == 0);
  return matches ? connection : nullptr;
}

Connection* Transport::find_by_address(const Address& address) const {
  const std::optional<Slot> slot = peers_.find(address);
  return slot && connections_[*slot].state() != Connection::State::idle ? &connections_[*slot]
                                                                        : nullptr;
}

Connection* Transport::connect(const Address& address, std::uint8_t rail) {
  const std::optional<Slot> slot = peers_.find_or_add(address);
  if (!slot) {
    return nullptr;
  }
  if (*slot == connections_.size()) {
    connections_.emplace_back(host_, *slot);
  }
  Connection& connection = connections_[*slot];
  if (connection.state() == Connection::State::idle) {
    const std::uint64_t secret = std::max<std::uint64_t>(random_.next() >> PeerTable::kSlotBits, 1);
    if (host_.sealer != nullptr) {
      host_.sealer->begin(*slot,
                          std::bit_cast<wire::Nonce>(std::array{random_.next(), random_.next()}));
    }
    connection.open(
        address, rail, secret << PeerTable::kSlotBits | *slot,
        host_.options.first_number.value_or(static_cast<std::uint32_t>(random_.next())));
  }
  return &connection;
}

void Transport::handle(const Incoming& datagram) {
  Counters& counters = host_.counters;
  ++counters.frames_received;
  if (host_.sealer != nullptr) [[unlikely]] {
    handle_with_secret(datagram);
    return;
  }
  wire::Frame frame;
  const wire::Verdict verdict = wire::decode(datagram.frame, frame);
  if (verdict != wire::Verdict::sound) [[unlikely]] {
    ++(verdict == wire::Verdict::bad_crc ? counters.dropped_bad_crc : counters.dropped_malformed);
    return;
  }
  dispatch(frame, datagram);
}

// Passes on only handshakes, what has proved authentic, and what no open connection claims.
[[gnu::noinline]] void Transport::handle_with_secret(const Incoming& datagram) {
  wire::Frame frame;
  const wire::Header& header = frame.header;
  const bool is_sealed =
      wire::read_header(datagram.frame, wire::kFrameOverhead + wire::kSealingCost, frame.header) &&
      (header.flags & wire::kSealed) != 0 && !wire::is_handshake(header.type);
  if (!is_sealed) [[unlikely]] {
    if (wire::decode(datagram.frame, frame) == wire::Verdict::sound &&
        wire::is_handshake(header.type)) {
      handle_handshake(frame, datagram);
    } else {
      ++host_.counters.dropped_unauthentic;
    }
    return;
  }
  frame.body = datagram.frame.first(header.length).subspan(sizeof header);
  Connection* named = find_by_label(header.connection);
  if (header.type == FrameType::reset) [[unlikely]] {
    if (host_.is_authentic_reset(frame, datagram.from)) {
      handle_reset(header, datagram.from);
    } else {
      ++host_.counters.dropped_unauthentic;
    }
  } else if (named == nullptr || named->state() == Connection::State::connecting) [[unlikely]] {
    handle_unclaimed(header, datagram);
  } else {
    const bool was_awake = host_.sealer->is_awake(named->slot());
    if (host_.sealer->unseal(named->slot(), frame)) [[likely]] {
      dispatch(frame, datagram);
    }
    if (!was_awake) [[unlikely]] {
      named->watch_keys();
    }
  }
}

[[gnu::always_inline]] inline void Transport::dispatch(const wire::Frame& frame,
                                                       const Incoming& datagram) {
  Connection* connection = find_by_label(frame.header.connection);
  if (connection != nullptr && connection->state() != Connection::State::connecting &&
      frame.header.length <= options().link.max_frame &&
      frame.header.version == connection->identity().version &&
      frame.header.type != FrameType::reset &&
      wire::is_well_formed(frame, connection->identity().features)) [[likely]] {
    if (datagram.marked) [[unlikely]] {
      connection->note_mark();
    }
    connection->handle_frame(frame, datagram.from);
  } else {
    handle_irregular(frame, datagram);
  }
}

[[gnu::noinline]] void Transport::handle_irregular(const wire::Frame& frame,
                                                   const Incoming& datagram) {
  const wire::Header& header = frame.header;
  Counters& counters = host_.counters;
  if (wire::is_handshake(header.type)) {
    handle_handshake(frame, datagram);
    return;
  }
  const Connection* named = find_by_label(header.connection);
  const bool is_open = named != nullptr && named->state() != Connection::State::connecting;
  if (header.version < host_.options.lowest_version ||
      header.version > host_.options.highest_version ||
      (is_open && header.version != named->identity().version)) {
    ++counters.dropped_bad_version;
  } else if (!wire::is_well_formed(frame,
                                   is_open ? named->identity().features : options().features) ||
             header.length > options().link.max_frame) {
    ++counters.dropped_malformed;
  } else if (header.type == FrameType::reset) {
    handle_reset(header, datagram.from);
  } else {
    handle_unclaimed(header, datagram);
  }
}

void Transport::handle_unclaimed(const wire::Header& header, const Incoming& datagram) {
  ++host_.counters.dropped_no_connection;
  // A frame for a connection that is still opening has only overtaken its welcome.
  if (find_by_label(header.connection) == nullptr) {
    answer_stranger(datagram, [&](const Route& back) {
      return host_.send_reset(back, {.version = header.version,
                                     .connection = header.connection,
                                     .sequence = header.sequence,
                                     .ack = host_.instance});
    });
  }
}

// A reset returns the label that we put on a frame, since its sender may no longer know our id. One
// that answers a probe or a close also has our slot, so that it can come by any rail.
void Transport::handle_reset(const wire::Header& header, const Address& from) {
  Connection* in_slot = find_by_slot(header.sequence);
  for (Connection* connection :
       {find_by_address(from),
        in_slot != nullptr && in_slot->trusts_reset_from(from) ? in_slot : nullptr}) {
    if (connection != nullptr && connection->state() != Connection::State::connecting &&
        connection->identity().outgoing_label() == header.connection) {
      connection->end(Status::peer_reset);
      connection->note_instance(header);
      return;
    }
  }
  ++host_.counters.dropped_no_connection;
}

std::string Transport::explain(Status status, Peer peer) const {
  if (peers_.status(peer) == Status::invalid_peer) {
    return std::string(to_string(status));
  }
  std::string text =
      fmt::format("{}: {}", to_string(peers_.address(slot_of(peer))), to_string(status));
  const Connection& connection = connections_[slot_of(peer)];
  const Connection::Identity& theirs = connection.identity();
  if (status == Status::version_mismatch) {
    text += fmt::format(" (it speaks {}, this worker {})",
                        describe_versions(theirs.lowest_version, theirs.highest_version),
                        describe_versions(options().lowest_version, options().highest_version));
  } else if (status == Status::secret_mismatch) {
    text += !connection.has(wire::kFeatureSecret) ? " (it has none)"
            : host_.sealer != nullptr             ? " (it has another, or a NAT is in between)"
                                                  : " (this worker has none)";
  } else if (status == Status::peer_unreachable && connection.state() == Connection::State::idle) {
    const std::chrono::duration<double> silence = host_.scheduler.now() - connection.last_heard();
    text += theirs.remote_id != 0 ? fmt::format(" (last heard {:.1f} s ago)", silence.count())
                                  : fmt::format(" (never heard, in {:.1f} s)", silence.count());
  }
  return text;
}

}  // namespace tern::transport
