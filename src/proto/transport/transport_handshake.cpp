// How a worker takes handshake frames.
#include <algorithm>
#include <optional>

#include "proto/transport/transport.hpp"

namespace tern::transport {
namespace {

using wire::FrameType;

bool has_usable_limits(const wire::Greeting& greeting) {
  return greeting.connection != 0 && greeting.max_frame >= wire::kSmallestMaxFrame &&
         greeting.queue_frames != 0 && greeting.window_frames != 0 &&
         greeting.window_frames <= wire::kLargestWindow;
}

}  // namespace

bool Transport::shares_version(const wire::Greeting& greeting) const {
  return std::max(greeting.lowest_version, host_.options.lowest_version) <=
         std::min(greeting.highest_version, host_.options.highest_version);
}

void Transport::handle_handshake(const wire::Frame& frame, const Incoming& datagram) {
  const std::optional<wire::Offer> offer = wire::read_offer(frame.body);
  if (!offer) {
    ++host_.counters.dropped_malformed;
    return;
  }
  const wire::Greeting& greeting = offer->greeting;
  if (frame.header.type == FrameType::hello) {
    if (host_.is_authentic(frame, datagram.from, *offer, {})) {
      handle_hello(frame.header, *offer, datagram);
    } else {
      ++host_.counters.dropped_unauthentic;
      answer_hello(frame.header, *offer, datagram, wire::Refusal::secret);
    }
    return;
  }
  Connection* connection = find_by_id(frame.header.connection);
  if (connection == nullptr) {
    ++host_.counters.dropped_no_connection;
  } else if (connection->state() != Connection::State::connecting) {
    ++host_.counters.dropped_duplicate;
  } else if (host_.sealer != nullptr &&
             !host_.is_authentic(frame, datagram.from, *offer,
                                 host_.sealer->own_nonce(connection->slot()))) {
    ++host_.counters.dropped_unauthentic;
    connection->doubt(greeting);
  } else if (frame.header.type == FrameType::challenge) {
    connection->handle_challenge(frame.header, greeting);
  } else if (frame.header.type == FrameType::refuse) {
    connection->handle_refusal(greeting);
  } else if (shares_version(greeting) && has_usable_limits(greeting) &&
             offer->proof.has_value() == (host_.sealer != nullptr)) {
    connection->establish(frame.header, *offer);
  } else {
    ++host_.counters.dropped_malformed;
  }
}

void Transport::handle_hello(const wire::Header& header, const wire::Offer& offer,
                             const Incoming& datagram) {
  const Address& from = datagram.from;
  const wire::Greeting& greeting = offer.greeting;
  if (!shares_version(greeting)) {
    ++host_.counters.dropped_bad_version;
    answer_hello(header, offer, datagram, wire::Refusal::version);
    return;
  }
  if (!has_usable_limits(greeting)) {
    ++host_.counters.dropped_malformed;
    return;
  }
  Connection* connection = find_by_address(from);
  const bool opening =
      connection != nullptr && connection->state() == Connection::State::connecting;
  if (connection != nullptr && !opening &&
      connection->identity().remote_id == greeting.connection) {
    connection->send_welcome();
    return;
  }
  if (greeting.cookie != peers_.cookie(from, greeting.connection)) {
    answer_hello(header, offer, datagram, wire::Refusal::none);
    return;
  }
  if (connection != nullptr && !opening && connection->rail() != host_.scheduler.arrival_rail()) {
    // It may only be calling another of our addresses. If it has started over, this draws a reset.
    ++host_.counters.dropped_duplicate;
    connection->probe();
    return;
  }
  if (!opening) {
    // A fresh hello with another id: the peer has started over.
    if (connection != nullptr) {
      connection->end(Status::peer_reset);
    }
    connection = accepting_ ? connect(from, host_.scheduler.arrival_rail()) : nullptr;
  }
  if (connection == nullptr) {
    answer_hello(header, offer, datagram, wire::Refusal::no_room);
    return;
  }
  connection->establish(header, offer);
  connection->send_welcome();
}

// A challenge or a refusal. It needs no state, and is no larger than the hello.
void Transport::answer_hello(const wire::Header& hello, const wire::Offer& theirs,
                             const Incoming& datagram, wire::Refusal refusal) {
  const bool challenge = refusal == wire::Refusal::none;
  wire::Greeting ours = host_.greeting();
  ours.refusal = refusal;
  ours.cookie = challenge ? peers_.cookie(datagram.from, theirs.greeting.connection) : 0;
  const wire::Header header{.version = host_.options.highest_version,
                            .type = challenge ? FrameType::challenge : FrameType::refuse,
                            .connection = theirs.greeting.connection,
                            .echo = hello.counter};
  answer_stranger(datagram, [&](const Route& back) {
    // A signature would make it longer than a hello that has none.
    return refusal == wire::Refusal::secret || !theirs.proof
               ? host_.send(back, header, mem::bytes_of(ours))
               : host_.send_greeting(back, header, ours, {}, {.answered = theirs.proof->nonce});
  });
}

}  // namespace tern::transport
