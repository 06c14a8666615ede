#include "soak/contact.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tern::soak {
namespace {

bool is_loss_of_peer(Status status) {
  return status == Status::peer_unreachable || status == Status::peer_reset;
}

}  // namespace

Contact::Contact(Self& of_self, Worker& of_worker, Ledger& ledger, unsigned of_index)
    : self(of_self),
      worker(of_worker),
      index(of_index),
      seat(self.board.seats.at(index)),
      peer(connect()),
      ledger_(ledger) {}

Peer Contact::connect() const {
  try {
    return worker.connect({worker.address().ip, seat.port});
  } catch (const Error& error) {
    fail(error.what());
  }
}

void Contact::start(std::string_view what, Role role, const Ledger::Post& post, Done done) {
  const Before before{absences(), settled_, seat.key};
  auto judge = [this, what, role, before, done = std::move(done)](const Completion& completion) {
    if (completion.status == Status::ok) {
      // A plain send's completion is queued apart from events, and may overtake one.
      if (role == Role::outbound && completion.kind != OperationKind::send) {
        settled_ = std::max(settled_, before.absences);
      }
      done(completion);
    } else if (may_fail(completion, role, before)) {
      self.board.add(Total::failed_operations, role == Role::standing ? 0 : 1);
      done(std::nullopt);
    } else {
      fail(fmt::format("{} failed with no kill or long stop to explain it: {}", what,
                       worker.explain(completion.status, peer)));
    }
  };
  ledger_.start({what, index, role == Role::standing, std::move(judge)}, post);
}

bool Contact::may_have_ended(Status cause, std::uint64_t settled) const {
  if (self.board.phase == Phase::closing &&
      (cause == Status::closed || cause == Status::peer_closed || cause == Status::peer_refused)) {
    return true;
  }
  return is_loss_of_peer(cause) &&
         (self.is_absent(self.seat) || self.is_absent(seat) || absences() != settled);
}

bool Contact::may_fail(const Completion& completion, Role role, const Before& before) const {
  const Status status = completion.status;
  // It was meant for one life of the peer, and reached the next.
  if (status == Status::bad_key || status == Status::unknown_handler) {
    return before.key == Key{} || before.key != seat.key;
  }
  if (role != Role::outbound && has_been_down_ &&
      (is_loss_of_peer(status) ||
       (status == Status::abandoned && completion.kind == OperationKind::reply))) {
    return true;
  }
  return may_have_ended(status, before.settled);
}

void Contact::handle(const PeerEvent& event) {
  if (event.peer != peer) {
    fail("an event names another handle");
  }
  if (event.kind == PeerEvent::Kind::down) {
    handle_down(event.cause);
  } else if (connected_) {
    fail("it connected or restarted with no down event first");
  } else if (event.kind == PeerEvent::Kind::connected) {
    self.board.add(Total::connected_events);
    connected_ = true;
  } else {
    self.board.add(Total::restarted_events);
    if (++restart_events_ > seat.life - std::max(self.first_lives.at(index), 1U)) {
      fail("there are more restarted events than restarts");
    }
  }
}

void Contact::handle_down(Status cause) {
  if (!may_have_ended(cause, settled_)) {
    fail(fmt::format("it is down with no kill or long stop to explain it: {}",
                     worker.explain(cause, peer)));
  }
  connected_ = false;
  if (self.board.phase == Phase::closing) {
    return;
  }
  self.board.add(Total::down_events);
  has_been_down_ = true;
  if (connect() != peer) {
    fail("reconnecting changed its handle");
  }
}

void Contact::note_life(std::uint16_t life) {
  if (std::exchange(life_, life).value_or(life) != life && ++restarts_seen_ > restart_events_) {
    fail("it restarted with no event");
  }
}

void Contact::count_verified(std::string_view what, bool intact, std::uint64_t bytes) const {
  if (!intact) {
    fail(fmt::format("{} of {} bytes is corrupt", what, bytes));
  }
  self.board.add(Total::messages);
  self.board.add(Total::bytes, bytes);
}

void Contact::fail(std::string_view cause) const {
  soak::fail(self.seat, fmt::format("with process {}: {}", index, cause));
}

}  // namespace tern::soak
