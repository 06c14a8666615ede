// Greetings and resets. No connection's key covers them, so with a secret they are signed.
#include <array>

#include "proto/transport/host.hpp"

namespace tern::transport {
namespace {

// With both addresses, a frame cannot be reflected, or passed off as another worker's.
wire::AuthTag sign(const wire::RootKeys& keys, const Address& from, const Address& to,
                   const wire::Header& header, mem::Bytes before_tag = {},
                   const wire::Nonce& answered = {}) {
  return keys.sign({mem::bytes_of(from.ip), mem::bytes_of(from.port), mem::bytes_of(to.ip),
                    mem::bytes_of(to.port), mem::bytes_of(header), before_tag, answered});
}

}  // namespace

bool Host::send_greeting(const Route& route, wire::Header header, const wire::Greeting& greeting,
                         mem::Bytes rails, const Nonces& nonces) {
  if (options.keys == nullptr) {
    return send(route, header, mem::bytes_of(greeting), rails);
  }
  std::array<std::byte, sizeof greeting + sizeof(wire::RailList) + sizeof(wire::Proof)> body{};
  const std::size_t size = sizeof greeting + rails.size() + sizeof(wire::Proof);
  mem::store(body.data(), greeting);
  mem::copy(&body[sizeof greeting], rails);
  mem::store(&body[size - sizeof(wire::Proof)], wire::Proof{.nonce = nonces.own});
  header.length = static_cast<std::uint16_t>(wire::kFrameOverhead + size);
  const mem::Bytes before_tag = std::span(body).first(size - sizeof(wire::AuthTag));
  const wire::AuthTag tag =
      sign(*options.keys, address_on(route.rail), route.to, header, before_tag, nonces.answered);
  return send(route, header, before_tag, tag);
}

bool Host::is_authentic(const wire::Frame& frame, const Address& from, const wire::Offer& offer,
                        const wire::Nonce& answered) const {
  if (options.keys == nullptr || !offer.proof) {
    return options.keys == nullptr && !offer.proof;
  }
  const mem::Bytes before_tag = frame.body.first(frame.body.size() - sizeof(wire::AuthTag));
  return wire::tags_match(sign(*options.keys, from, address_on(scheduler.arrival_rail()),
                               frame.header, before_tag, answered),
                          offer.proof->tag.data());
}

bool Host::send_reset(const Route& route, wire::Header header) {
  header.type = wire::FrameType::reset;
  if (options.keys == nullptr) {
    return send(route, header);
  }
  header.flags = wire::kSealed;
  header.length = wire::kFrameOverhead + wire::kSealingCost;
  std::byte* out = scheduler.batch(route.rail).add(route, header.length);
  if (out != nullptr) {
    mem::store(out, header);
    mem::store(out + sizeof header,
               sign(*options.keys, {address_on(route.rail).ip, route.from_port}, route.to, header));
    ++counters.frames_sent;
  }
  return out != nullptr;
}

bool Host::is_authentic_reset(const wire::Frame& sealed, const Address& from) const {
  return sealed.body.size() == sizeof(wire::AuthTag) &&
         wire::tags_match(
             sign(*options.keys, from, address_on(scheduler.arrival_rail()), sealed.header),
             sealed.body.data());
}

}  // namespace tern::transport
