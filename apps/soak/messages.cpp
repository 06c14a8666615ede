#include "soak/messages.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "common/tool.hpp"

namespace tern::soak {
namespace {

using Role = Contact::Role;
using Result = const std::optional<Completion>&;

Buffer make_stamped(Stamp stamp, std::uint64_t number) {
  Buffer buffer = make_payload(number, sizeof stamp);
  std::memcpy(buffer->data(), &stamp, sizeof stamp);
  return buffer;
}

}  // namespace

void TaggedLane::send_one(Stamp stamp) {
  const Buffer data = make_payload(ours(stamp));
  start(
      [&](const Options& options) {
        return Started{
            worker().send({contact().peer, std::bit_cast<Tag>(stamp), *data, options.user})};
      },
      [this, data](Result sent) { note_sent(sent); });
}

void TaggedLane::listen() {
  if (std::exchange(listening_, true)) {
    return;
  }
  contact().start(
      "a tagged receive", Role::standing,
      [&](const Options& options) {
        return Started{worker().receive({contact().peer, 0, kAnyTag, buffer_, options.user})};
      },
      [this](Result received) {
        listening_ = false;
        if (received) {
          const auto stamp = std::bit_cast<Stamp>(received->tag);
          check_payload(std::span(buffer_).first(received->length), theirs(stamp));
          check_order(stamp);
        }
      });
}

void StreamLane::send_one(Stamp stamp) {
  const Buffer data = make_stamped(stamp, ours(stamp));
  start(
      [&](const Options& options) { return worker().stream_send(contact().peer, *data, options); },
      [this, data](Result sent) { note_sent(sent); });
}

void StreamLane::listen() {
  if (std::exchange(listening_, true)) {
    return;
  }
  contact().start(
      "a stream receive", Role::standing,
      [&](const Options& options) {
        return worker().stream_receive(contact().peer, apps::writable_bytes_of(stamp_),
                                       {.all = true}, options);
      },
      [this](Result received) {
        listening_ = received.has_value();
        if (received) {
          receive_payload();
        }
      });
}

void StreamLane::receive_payload() {
  const Buffer data = make_buffer(payload_size(theirs(stamp_)));
  const auto done = [this, data](Result received) {
    listening_ = false;
    if (received) {
      check_payload(std::span(*data).first(received->length), theirs(stamp_));
      check_order(stamp_);
    }
  };
  if (data->empty()) {
    done(Completion{});
    return;
  }
  contact().start(
      "a stream receive", Role::inbound,
      [&](const Options& options) {
        return worker().stream_receive(contact().peer, *data, {.all = true}, options);
      },
      done);
}

void HandlerLane::send_one(Stamp stamp) {
  const std::uint64_t number = ours(stamp);
  const Buffer message = make_stamped(stamp, number);
  const Buffer reply = make_buffer(calls_ ? payload_size(~number) : 0);
  start(
      [&](const Options& options) {
        const auto header = std::span(*message).first(sizeof stamp);
        const auto data = std::span(*message).subspan(sizeof stamp);
        return calls_ ? worker().call(contact().peer, kId, header, data, *reply, options)
                      : worker().send_active(contact().peer, kId, header, data, options);
      },
      [this, number, message, reply](Result sent) {
        note_sent(sent);
        if (sent && calls_) {
          contact().count_verified("a reply",
                                   sent->length == reply->size() && is_payload(*reply, ~number),
                                   sent->length);
        }
      });
}

void HandlerLane::handle(const Arrival& arrival) {
  Stamp stamp;
  if (arrival.header.size() != sizeof stamp) {
    contact().fail("a header has the wrong size");
  }
  std::memcpy(&stamp, arrival.header.data(), sizeof stamp);
  contact().note_life(stamp.life);
  check_order(stamp);
  if (arrival.claim == kNoClaim) {
    accept(arrival.data, stamp, arrival.caller);
    return;
  }
  const Buffer data = make_buffer(arrival.length);
  contact().start(
      "a claimed receive", Role::inbound,
      [&](const Options& options) {
        return worker().receive_claimed(arrival.claim, *data, options);
      },
      [this, data, stamp, caller = arrival.caller](Result received) {
        if (received) {
          accept(*data, stamp, caller);
        }
      });
}

void HandlerLane::accept(std::span<const std::byte> data, Stamp stamp, Caller caller) {
  check_payload(data, theirs(stamp));
  if (calls_) {
    const Buffer reply = make_payload(~theirs(stamp));
    contact().start(
        "a reply", Role::inbound,
        [&](const Options& options) { return worker().reply(caller, *reply, options); },
        [reply](Result) {});
  }
}

}  // namespace tern::soak
