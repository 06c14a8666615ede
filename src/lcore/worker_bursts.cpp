// Plain sends and receives: checks them, and keeps them within the limits.
#include "lcore/worker_state.hpp"

namespace tern {
namespace {

template <class Byte>
Status check(std::span<Byte> buffer) {
  return buffer.size() <= (buffer.data() != nullptr ? wire::kLongestData : 0)
             ? Status::ok
             : Status::invalid_buffer;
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

Posted Worker::send(std::span<const Send> burst) noexcept {
  lcore::WorkerState& state = *state_;
  const Posted posted = accept(
      burst, state.room, [&](Peer peer) { return state.check_open(peer); },
      [](const Send& one) {
        __builtin_prefetch(one.data.data());
        return check(one.data);
      });
  if (posted.count != 0) [[likely]] {
    state.room -= posted.count;
    state.access.send(burst.first(posted.count));
  }
  return posted;
}

Posted Worker::inject(std::span<const Send> burst) noexcept {
  lcore::WorkerState& state = *state_;
  const Posted valid = accept(
      burst, burst.size(), [&](Peer peer) { return state.check_open(peer); },
      [](const Send& one) {
        return one.data.size() <= kMaxInject ? check(one.data) : Status::inject_too_long;
      });
  const std::size_t taken = valid.count != 0 ? state.access.inject(burst.first(valid.count)) : 0;
  return taken == valid.count ? valid : Posted{taken, Status::try_again};
}

Posted Worker::receive(std::span<const Receive> burst) noexcept {
  lcore::WorkerState& state = *state_;
  const Posted posted = accept(
      burst, state.room, [&](Peer peer) { return state.check_known(peer); },
      [](const Receive& one) { return check(one.buffer); });
  if (posted.count != 0) [[likely]] {
    state.room -= posted.count;
    state.access.receive(burst.first(posted.count));
  }
  return posted;
}

}  // namespace tern
