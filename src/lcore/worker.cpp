// A worker's life, its progress, and its slow calls.
#include <fmt/core.h>
#include <sodium/randombytes.h>

#include <algorithm>
#include <array>

#include "lcore/monitor/tracing.hpp"
#include "lcore/worker_state.hpp"

namespace tern {
namespace lcore {

WorkerState::WorkerState(std::shared_ptr<Site> of_site, std::uint16_t port)
    : site(std::move(of_site)),
      seat(*site, port),
      tracer(trace_requests(*seat.access, endpoint().options().port)),
      access(tracer ? *tracer : *seat.access),
      peers(endpoint().peer_table()),
      room(site->settings().max_operations),
      requests(room, randombytes_random()),
      dispatcher(access, requests, room, site->settings().max_peers, randombytes_random()) {}

WorkerState::~WorkerState() {
  close(CloseMode::drain);
  disarm();
}

void WorkerState::disarm() {
  if (std::exchange(armed, false)) {
    access.disarm();
  }
}

[[gnu::noinline]] Access::Polled WorkerState::take_leftovers(std::span<Completion> out) {
  const auto count = static_cast<std::ptrdiff_t>(std::min(out.size(), leftovers_.size()));
  std::copy_n(leftovers_.begin(), count, out.begin());
  leftovers_.erase(leftovers_.begin(), leftovers_.begin() + count);
  return {static_cast<std::uint32_t>(count)};
}

[[gnu::always_inline]] inline Access::Polled WorkerState::poll(std::span<Completion> out,
                                                               bool waiting) {
  if (closing || armed) [[unlikely]] {
    disarm();
    if (closed) {
      return take_leftovers(out);
    }
    // The queue belongs to close() now, which waits for its own completion there.
    out = closing && dispatcher.is_dispatching() ? out.first(0) : out;
  }
  const Access::Polled polled = access.poll(out, dispatcher.space(), waiting);
  room += polled.completions;
  dispatcher.issue_loans(out.first(polled.completions));
  if (polled.notices != 0) {
    dispatcher.dispatch(polled.notices);
  }
  return polled;
}

template <class Done>
Access::Polled WorkerState::wait(std::span<Completion> out, Duration timeout, Done done) {
  idler.start_wait(timeout);
  for (;;) {
    const Access::Polled polled = poll(out, true);
    if (done(polled) || closed || !idler.after_poll(polled.worked || polled.notices != 0)) {
      return polled;
    }
  }
}

Completion WorkerState::close(CloseMode mode) {
  if (dispatcher.is_dispatching()) {
    return {.kind = OperationKind::close, .status = Status::in_callback};
  }
  if (std::exchange(closing, true)) {
    return result_of_close_;
  }
  access.start({.kind = OperationKind::close, .subject = static_cast<std::uint64_t>(mode)},
               nullptr);
  const std::size_t room_when_done = site->settings().max_operations + 1;
  std::array<Completion, 64> some;
  while (room != room_when_done) {
    const Access::Polled polled = wait(some, Duration::max(), [&](const Access::Polled& last) {
      return last.completions != 0 || room == room_when_done;
    });
    leftovers_.insert(leftovers_.end(), some.begin(), some.begin() + polled.completions);
  }
  closed = true;
  result_of_close_ = leftovers_.back();
  leftovers_.pop_back();
  return result_of_close_;
}

Key WorkerState::register_region(const Target& memory, Rights rights, std::optional<Key> wanted) {
  if (memory.shape != Layout::Shape::contiguous || !is_sound(memory, true)) {
    throw Error(Status::invalid_buffer,
                "register_region: the memory must be contiguous, not null, and of a known kind");
  }
  if (rights.atomic && memory.memory != MemoryKind::host) {
    throw Error(Status::invalid_argument, "register_region: atomics need ordinary memory");
  }
  const auto paused = pause();
  if (wanted && !endpoint().is_free(*wanted)) {
    throw Error(Status::invalid_argument, "register_region: another key has the same low 16 bits");
  }
  const std::optional<Key> key = endpoint().add_region(memory, rights, wanted);
  if (!key) {
    throw Error(Status::try_again, "register_region: max_regions are already registered");
  }
  return *key;
}

}  // namespace lcore

namespace {

[[noreturn]] void fail(std::string_view call, Status status) {
  throw Error(status, fmt::format("{}: {}", call, to_string(status)));
}

}  // namespace

Worker::Worker(Context& context, std::uint16_t port)
    : state_(std::make_unique<lcore::WorkerState>(context.site_, port)) {}

// Callbacks that run during the close may still call this worker.
Worker::~Worker() {
  if (state_) {
    state_->close(CloseMode::drain);
  }
}

Worker::Worker(Worker&& other) noexcept = default;

Worker& Worker::operator=(Worker&& other) noexcept {
  if (state_ && this != &other) {
    state_->close(CloseMode::drain);
  }
  state_ = std::move(other.state_);
  return *this;
}

Address Worker::address() const noexcept {
  return {state_->site->address().ip, state_->endpoint().options().port};
}

Peer Worker::connect(const Address& address) {
  if (address.port == 0 || !address.is_host()) {
    throw Error(Status::invalid_argument, "connect: the address needs a host and a port");
  }
  const auto paused = state_->pause();
  const auto [status, peer] = state_->closing ? messaging::Endpoint::Connected{Status::closed}
                                              : state_->endpoint().connect(address);
  if (status != Status::ok) {
    const std::string_view cause = status == Status::try_again ? "it is still being closed"
                                   : status == Status::invalid_argument
                                       ? "no link of this worker has that IP version"
                                       : to_string(status);
    throw Error(status, fmt::format("cannot connect to {}: {}", to_string(address), cause));
  }
  state_->seat.station->engine().transmit();
  return peer;
}

Completion Worker::close(CloseMode mode) {
  return state_->close(mode);
}

void Worker::push() noexcept {
  state_->access.push();
}

std::size_t Worker::poll(std::span<Completion> out) noexcept {
  return state_->poll(out, false).completions;
}

std::size_t Worker::wait(std::span<Completion> out, std::chrono::nanoseconds timeout) noexcept {
  // Inside a callback, nothing but `out` could end the wait.
  const bool futile = (out.empty() || state_->closing) && state_->dispatcher.is_dispatching();
  return state_
      ->wait(
          out, timeout,
          [&](const lcore::Access::Polled& polled) {
            return polled.completions != 0 || polled.notices != 0 || futile ||
                   (state_->woken.load(std::memory_order_relaxed) && state_->woken.exchange(false));
          })
      .completions;
}

bool Worker::test(const Request& request) noexcept {
  if (request.pending()) {
    poll();
  }
  return !request.pending();
}

Status Worker::wait(Request& request, std::chrono::nanoseconds timeout) noexcept {
  if (request.pending()) {
    if (state_->requests.handle_of(request) == 0) {
      return Status::invalid_request;
    }
    if (state_->dispatcher.is_dispatching()) {
      return Status::in_callback;
    }
    state_->wait({}, timeout, [&](const lcore::Access::Polled&) { return !request.pending(); });
  }
  return request.pending() ? Status::try_again : request.result().status;
}

int Worker::descriptor() {
  lcore::Doorbell& doorbell = state_->seat.access->doorbell;
  const auto paused = doorbell.is_open() ? std::unique_lock<lcore::Baton>() : state_->pause();
  return doorbell.open();
}

Status Worker::arm() noexcept {
  if (state_->closing) {
    return Status::closed;
  }
  state_->disarm();
  state_->armed = true;
  // Until there is a descriptor, the engine does not ring.
  const bool may_sleep = state_->access.arm() && state_->seat.access->doorbell.is_open();
  return state_->woken.exchange(false) || !may_sleep ? Status::try_again : Status::ok;
}

void Worker::wake() noexcept {
  state_->woken = true;
  state_->seat.access->doorbell.ring();
}

void Worker::set_handler(HandlerId id, Handler handler) {
  if (id >= kMaxHandlers) {
    fail("set_handler", Status::invalid_handler);
  }
  const auto paused = state_->pause();
  state_->dispatcher.set_handler(id, handler);
  state_->endpoint().set_handler_known(id, static_cast<bool>(handler));
}

void Worker::set_peer_handler(PeerHandler handler) {
  const auto paused = state_->pause();
  state_->dispatcher.set_peer_handler(handler);
  state_->endpoint().want_peer_events(static_cast<bool>(handler));
}

Key Worker::register_region(const Target& memory, Rights rights) {
  return state_->register_region(memory, rights, std::nullopt);
}

void Worker::register_region(const Target& memory, Rights rights, Key key) {
  state_->register_region(memory, rights, key);
}

Status Worker::deregister_region(Key key) {
  const auto paused = state_->pause();
  const bool removed = state_->endpoint().remove_region(key);
  state_->seat.station->await_recall();
  return removed ? Status::ok : Status::bad_key;
}

MemoryKind Worker::register_memory_kind(const Copier& copier) {
  const auto paused = state_->pause();
  const bool complete = copier.to_host != nullptr && copier.from_host != nullptr;
  const std::optional<MemoryKind> kind =
      complete ? state_->endpoint().add_memory_kind(copier) : std::nullopt;
  if (!kind) {
    throw Error(Status::invalid_argument, complete ? "register_memory_kind: there are 255 already"
                                                   : "register_memory_kind: a function is null");
  }
  ++state_->memory_kinds;
  return *kind;
}

Address Worker::address_of(Peer peer) const {
  const auto paused = state_->pause();
  if (state_->peers.status(peer) == Status::invalid_peer) {
    fail("address_of", Status::invalid_peer);
  }
  return state_->peers.address(transport::slot_of(peer));
}

std::string Worker::explain(Status status, Peer peer) const {
  const auto paused = state_->pause();
  return state_->endpoint().explain(status, peer);
}

Counters Worker::counters() const {
  const auto paused = state_->pause();
  return state_->seat.station->engine().counters(state_->endpoint());
}

}  // namespace tern
