#include "sim/liar.hpp"

#include "proto/wire/greeting.hpp"
#include "proto/wire/record.hpp"

namespace tern::sim {

using wire::FrameType;

Liar::Liar(World& world, const Address& own, const Address& victim)
    : world_(world), own_(own), victim_(victim) {
  world.network.tap = [this](const Packet& packet) {
    if (packet.to == own_ && packet.from == victim_) {
      take(packet);
    }
    return packet.to != own_ && packet.from != own_;
  };
}

void Liar::connect() {
  connected_ = false;
  id_ += std::uint64_t{1} << 41U;
  next_order = 0;
  send_hello(0);
}

void Liar::send_hello(std::uint64_t cookie) {
  const wire::Greeting greeting{.lowest_version = wire::kVersion,
                                .highest_version = wire::kVersion,
                                .features = wire::kAllFeatures,
                                .connection = id_,
                                .cookie = cookie,
                                .max_frame = 1472,
                                .window_frames = 4096,
                                .queue_frames = 256};
  const mem::Bytes bytes = mem::bytes_of(greeting);
  send({.type = FrameType::hello}, {bytes.begin(), bytes.end()});
}

wire::Header Liar::next_header(FrameType type) {
  ++header_.counter;
  header_.type = type;
  wire::Header header = header_;
  header_.sequence += type == FrameType::data ? 1 : 0;
  return header;
}

void Liar::send(const wire::Header& header, const test::Buffer& body, Duration delay) {
  Packet packet{own_, victim_, {}};
  rewrite(packet, header, body);
  world_.network.deliver(std::move(packet), world_.now() + world_.network.conditions.delay + delay);
}

void Liar::take(const Packet& packet) {
  const wire::Header header = header_of(packet);
  const test::Buffer body = body_of(packet);
  if (header.type == FrameType::challenge && header.connection == id_) {
    send_hello(mem::load<wire::Greeting>(body.data()).cookie);
  } else if (header.type == FrameType::welcome && header.connection == id_ && !connected_) {
    connected_ = true;
    header_ = {.connection = wire::label(mem::load<wire::Greeting>(body.data()).connection, id_),
               .ack = header.sequence,
               .echo = header.counter};
  } else if (header.type == FrameType::close || header.type == FrameType::reset) {
    connected_ = false;
  } else if (connected_ && !wire::is_handshake(header.type)) {
    if (header.type == FrameType::data && header.sequence == header_.ack && acknowledges) {
      ++header_.ack;
      read_records(body);
    }
    if (acknowledges &&
        (header.type != FrameType::ack || (header.flags & wire::kAckRequested) != 0)) {
      header_.echo = header.counter;
      send(next_header(FrameType::ack), {});
    }
  }
}

void Liar::read_records(mem::Bytes records) {
  for (wire::Record record; wire::take_record(records, record);) {
    if (wire::has_envelope(record.header.type)) {
      tickets.push_back(record.fixed<wire::EnvelopeRecord>().ticket);
    } else if (record.header.type == wire::RecordType::pull) {
      tickets.push_back(record.fixed<wire::PullRecord>().receiver_ticket);
    }
  }
}

}  // namespace tern::sim
