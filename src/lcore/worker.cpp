#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>

#include <tern/worker.hpp>

#include "lcore/idler.hpp"
#include "lcore/site.hpp"

namespace tern {
namespace {

template <class Byte>
Status check(std::span<Byte> buffer) {
  return buffer.data() != nullptr || buffer.empty() ? Status::ok : Status::invalid_buffer;
}

Peer peer_of(const Send& message) {
  return message.to;
}

Peer peer_of(const Receive& wanted) {
  return wanted.from;
}

// The longest prefix that passes both checks and has room. A run to one peer checks it once.
template <class Operation, class CheckPeer, class CheckBuffer>
Posted accept(std::span<const Operation> burst, std::size_t room, CheckPeer check_peer,
              CheckBuffer check_buffer) {
  if (burst.size() == 1 && room != 0 && check_peer(peer_of(burst[0])) == Status::ok &&
      check_buffer(burst[0]) == Status::ok) {
    return {1, Status::ok};
  }
  for (std::size_t i = 0; i < burst.size();) {
    const Peer peer = peer_of(burst[i]);
    Status status = check_peer(peer);
    while (status == Status::ok && i < burst.size() && peer_of(burst[i]) == peer) {
      status = check_buffer(burst[i]);
      i += status == Status::ok ? 1 : 0;
    }
    if (i > room || status != Status::ok) [[unlikely]] {
      return i > room ? Posted{room, Status::try_again} : Posted{i, status};
    }
  }
  return {burst.size(), Status::ok};
}

}  // namespace

/// The application's side of a worker: it checks operations and keeps them within the limits.
class Worker::State {
 public:
  State(std::shared_ptr<lcore::Site> site, std::uint16_t port)
      : site_(std::move(site)),
        seat_(site_->attach(port)),
        peers_(seat_.endpoint->peer_table()),
        room_(seat_.endpoint->options().settings.max_operations) {}

  ~State() {
    close(CloseMode::drain);
    site_->detach(seat_);
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  [[nodiscard]] Address address() const {
    return {site_->address().ip, seat_.endpoint->options().port};
  }

  Peer connect(const Address& address) {
    if (address.port == 0 || address.ipv4() == 0 ||
        address != Address::from_ipv4(address.ipv4(), address.port)) {
      throw Error(Status::invalid_argument, "connect: the address needs an IPv4 host and a port");
    }
    const auto paused = seat_.station->pause();
    const auto [status, peer] =
        closed_ ? messaging::Endpoint::Connected{Status::closed} : seat_.endpoint->connect(address);
    if (status != Status::ok) {
      throw Error(status, fmt::format("cannot connect to {}: {}", to_string(address),
                                      status == Status::try_again ? "it is still being closed"
                                                                  : to_string(status)));
    }
    seat_.station->engine().transmit();
    return peer;
  }

  Posted send(std::span<const Send> burst) {
    const Posted posted = accept(
        burst, room_, [this](Peer peer) { return check_open(peer); },
        [](const Send& one) { return check(one.data); });
    if (posted.count != 0) [[likely]] {
      room_ -= posted.count;
      seat_.access->send(burst.first(posted.count));
    }
    return posted;
  }

  Posted inject(std::span<const Send> burst) {
    const Posted valid = accept(
        burst, burst.size(), [this](Peer peer) { return check_open(peer); },
        [](const Send& one) {
          return one.data.size() <= kMaxInject ? check(one.data) : Status::inject_too_long;
        });
    const std::size_t taken = valid.count != 0 ? seat_.access->inject(burst.first(valid.count)) : 0;
    return taken == valid.count ? valid : Posted{taken, Status::try_again};
  }

  Posted receive(std::span<const Receive> burst) {
    const Posted posted = accept(
        burst, room_, [this](Peer peer) { return check_known(peer); },
        [](const Receive& one) { return check(one.buffer); });
    if (posted.count != 0) [[likely]] {
      room_ -= posted.count;
      seat_.access->receive(burst.first(posted.count));
    }
    return posted;
  }

  Status control(const lcore::Control& control) {
    if (const Status status = check_known(control.peer); status != Status::ok) {
      return status;
    }
    const bool of_all = control.peer == kAnyPeer;
    if (room_ == 0 || (of_all && !seat_.endpoint->reserve_flush_of_all())) {
      return Status::try_again;
    }
    --room_;
    seat_.access->control(control);
    return Status::ok;
  }

  Completion close(CloseMode mode) {
    if (closed_) {
      return result_of_close_;
    }
    seat_.access->control({.peer = kAnyPeer, .kind = OperationKind::close, .mode = mode});
    const std::size_t room_when_done = seat_.endpoint->options().settings.max_operations + 1;
    std::array<Completion, 64> some;
    while (room_ != room_when_done) {
      const std::size_t count = wait(some, Duration::max());
      leftovers_.insert(leftovers_.end(), some.begin(), some.begin() + count);
    }
    closed_ = true;
    result_of_close_ = leftovers_.back();
    leftovers_.pop_back();
    return result_of_close_;
  }

  [[gnu::always_inline]] lcore::Access::Polled poll(std::span<Completion> out, bool waiting) {
    if (closed_) [[unlikely]] {
      return {take_leftovers(out)};
    }
    const lcore::Access::Polled polled = seat_.access->poll(out, waiting);
    room_ += polled.completions;
    return polled;
  }

  std::size_t wait(std::span<Completion> out, Duration timeout) {
    idler_.start_wait(timeout);
    for (;;) {
      const lcore::Access::Polled polled = poll(out, true);
      if (polled.completions != 0 || !idler_.after_poll(polled.worked)) {
        return polled.completions;
      }
    }
  }

  [[nodiscard]] Address address_of(Peer peer) const {
    const auto paused = seat_.station->pause();
    if (peers_.status(peer) == Status::invalid_peer) {
      throw Error(Status::invalid_peer,
                  fmt::format("address_of: {}", to_string(Status::invalid_peer)));
    }
    return peers_.address(transport::slot_of(peer));
  }

  [[nodiscard]] std::string explain(Status status, Peer peer) const {
    const auto paused = seat_.station->pause();
    return seat_.endpoint->explain(status, peer);
  }

  [[nodiscard]] Counters counters() const {
    const auto paused = seat_.station->pause();
    return seat_.station->engine().counters(*seat_.endpoint);
  }

 private:
  [[gnu::noinline]] std::size_t take_leftovers(std::span<Completion> out) {
    const auto count = static_cast<std::ptrdiff_t>(std::min(out.size(), leftovers_.size()));
    std::copy_n(leftovers_.begin(), count, out.begin());
    leftovers_.erase(leftovers_.begin(), leftovers_.begin() + count);
    return static_cast<std::size_t>(count);
  }

  [[nodiscard]] Status check_open(Peer peer) const {
    return closed_ ? Status::closed : peers_.status(peer);
  }

  [[nodiscard]] Status check_known(Peer peer) const {
    if (closed_) [[unlikely]] {
      return Status::closed;
    }
    return peer == kAnyPeer || peers_.status(peer) != Status::invalid_peer ? Status::ok
                                                                           : Status::invalid_peer;
  }

  std::shared_ptr<lcore::Site> site_;
  lcore::Site::Seat seat_;
  const transport::PeerTable& peers_;
  /// How many more operations may be outstanding.
  std::size_t room_;
  bool closed_ = false;
  lcore::Idler idler_;
  Completion result_of_close_;
  std::deque<Completion> leftovers_;
};

Worker::Worker(Context& context, std::uint16_t port)
    : state_(std::make_unique<State>(context.site_, port)) {}
Worker::~Worker() = default;
Worker::Worker(Worker&& other) noexcept = default;
Worker& Worker::operator=(Worker&& other) noexcept = default;

Address Worker::address() const noexcept {
  return state_->address();
}

Peer Worker::connect(const Address& address) {
  return state_->connect(address);
}

Posted Worker::send(std::span<const Send> burst) noexcept {
  return state_->send(burst);
}

Posted Worker::inject(std::span<const Send> burst) noexcept {
  return state_->inject(burst);
}

Posted Worker::receive(std::span<const Receive> burst) noexcept {
  return state_->receive(burst);
}

Status Worker::flush(Peer peer, std::uint64_t user) noexcept {
  return state_->control({peer, user, OperationKind::flush});
}

Status Worker::close(Peer peer, CloseMode mode, std::uint64_t user) noexcept {
  return peer == kAnyPeer ? Status::invalid_peer
                          : state_->control({peer, user, OperationKind::close, mode});
}

Completion Worker::close(CloseMode mode) {
  return state_->close(mode);
}

std::size_t Worker::poll(std::span<Completion> out) noexcept {
  return state_->poll(out, false).completions;
}

std::size_t Worker::wait(std::span<Completion> out, std::chrono::nanoseconds timeout) noexcept {
  return state_->wait(out, timeout);
}

Address Worker::address_of(Peer peer) const {
  return state_->address_of(peer);
}

std::string Worker::explain(Status status, Peer peer) const {
  return state_->explain(status, peer);
}

Counters Worker::counters() const {
  return state_->counters();
}

}  // namespace tern
