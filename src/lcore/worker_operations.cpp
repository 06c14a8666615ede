// Every other operation: checks it, and makes it a command.
#include "lcore/worker_state.hpp"

namespace tern {
namespace {

using lcore::WorkerState;
using messaging::Action;
using messaging::Command;
using Kind = OperationKind;

[[gnu::always_inline]] inline Status check_peer(const WorkerState& state, const Command& command) {
  if (messaging::is_outbound(command.kind)) {
    return state.check_open(command.peer);
  }
  const bool needs_one = command.kind == Kind::stream_receive ||
                         command.kind == Kind::stream_borrow || command.kind == Kind::close;
  return needs_one && command.peer == kAnyPeer ? Status::invalid_peer
                                               : state.check_known(command.peer);
}

[[gnu::always_inline]] inline bool fit(const Options& options, Kind kind) {
  const bool is_message = kind == Kind::send || kind == Kind::active_message;
  const bool only_sends =
      is_message || kind == Kind::reply || kind == Kind::stream_send || kind == Kind::put;
  return (is_message || !options.immediate_data) &&
         (is_message || kind == Kind::call || !options.unordered) &&
         (options.level == Level::delivered || (options.level == Level::reusable && only_sends) ||
          (options.level == Level::matched && kind == Kind::send));
}

[[gnu::always_inline]] inline Status check(const WorkerState& state, const Command& command,
                                           const Options& options) {
  if (const Status status = check_peer(state, command); status != Status::ok) [[unlikely]] {
    return status;
  }
  if ((command.source != nullptr && !state.is_sound(*command.source, false)) ||
      (command.target != nullptr && !state.is_sound(*command.target, true)) ||
      (command.header.data() == nullptr && !command.header.empty())) [[unlikely]] {
    return Status::invalid_buffer;
  }
  if (!fit(options, command.kind)) [[unlikely]] {
    return Status::invalid_option;
  }
  if (options.request != nullptr && !state.requests.is_usable(*options.request)) [[unlikely]] {
    return Status::invalid_request;
  }
  return Status::ok;
}

[[gnu::always_inline]] inline bool can_copy(const Command& command, const Options& options) {
  return options.level == Level::reusable && !options.never_immediate &&
         command.source->is_plain() && command.source->count + command.header.size() <= kMaxInject;
}

[[gnu::always_inline]] inline void start_copied(WorkerState& state, Command& command, bool may_pack,
                                                const Options& options, Started& started) {
  command.copied = true;
  if (state.start(command, may_pack, nullptr) == lcore::Access::Start::no_room) [[unlikely]] {
    started.status = Status::try_again;
    return;
  }
  started.immediate.emplace(options.user, command.kind == Kind::send ? command.subject : 0,
                            command.source->count, command.peer, 0, 0, command.kind, Status::ok,
                            Delivery::unknown);
  if (options.request != nullptr) {
    lcore::Requests::set_result(*options.request, *started.immediate);
  }
}

[[gnu::always_inline]] inline void start_running(WorkerState& state, Command& command,
                                                 bool may_pack, const Options& options,
                                                 Started& started) {
  const bool flushes_all = command.kind == Kind::flush && command.peer == kAnyPeer;
  if (state.room == 0 || (command.kind == Kind::stream_borrow && !state.dispatcher.can_lend()) ||
      (flushes_all && !state.endpoint().reserve_flush_of_all())) [[unlikely]] {
    started.status = Status::try_again;
    return;
  }
  if (command.kind == Kind::stream_borrow) {
    state.dispatcher.note_borrow_started();
  }
  command.user = options.user;
  command.timeout = options.timeout;
  command.addressee.callback = options.callback;
  command.addressee.request =
      options.request != nullptr ? state.requests.begin(*options.request) : 0;
  // Something that has to reach a peer can end at once only by failing, which can wait for a poll.
  const bool may_end_now = !options.never_immediate && !messaging::is_outbound(command.kind);
  Completion immediate;
  if (state.start(command, may_pack, may_end_now ? &immediate : nullptr) ==
          lcore::Access::Start::running ||
      !may_end_now) {
    --state.room;
    return;
  }
  state.dispatcher.issue_loans({&immediate, 1});
  if (command.addressee.request != 0) {
    state.requests.complete(command.addressee.request, immediate);
  }
  started.immediate = immediate;
}

// `refusal` is what the caller found wrong with its own arguments.
[[gnu::always_inline]] inline Started start(WorkerState& state, Command&& command,
                                            const Options& options, Status refusal = Status::ok) {
  // After the checks' atomic loads, the compiler would no longer know the kind.
  const bool may_pack = messaging::can_pack_at_once(command.kind);
  Started started;
  started.status = refusal != Status::ok ? refusal : check(state, command, options);
  if (started.status != Status::ok) [[unlikely]] {
    return started;
  }
  if (options.immediate_data) {
    command.flags |= wire::kHasImmediate;
    command.detail = *options.immediate_data;
  }
  command.flags |= options.unordered ? wire::kUnordered : std::uint8_t{0};
  command.flags |= options.level == Level::matched ? wire::kWantsResult : std::uint8_t{0};
  if (command.source != nullptr && can_copy(command, options)) {
    start_copied(state, command, may_pack, options, started);
  } else {
    start_running(state, command, may_pack, options, started);
  }
  return started;
}

Status check_active(HandlerId id, std::span<const std::byte> header) {
  if (id >= kMaxHandlers) {
    return Status::invalid_handler;
  }
  return header.size() <= kMaxHeader ? Status::ok : Status::header_too_long;
}

Command matching(Kind kind, const Match& match, const Layout* buffer = nullptr) {
  return {.kind = kind,
          .peer = match.from,
          .subject = match.tag,
          .detail = match.mask,
          .target = buffer};
}

Command remote_access(Kind kind, const Remote& remote, mem::Bytes header, const Layout* source,
                      const Layout* target = nullptr) {
  return {.kind = kind,
          .flags = wire::kWantsResult,
          .peer = remote.peer,
          .subject = static_cast<std::uint64_t>(remote.key),
          .detail = remote.offset,
          .header = header,
          .source = source,
          .target = target};
}

Started redeem(WorkerState& state, Claim claim, const Layout* buffer, const Options& options) {
  const Started started = start(state, {.kind = Kind::receive, .target = buffer, .claim = claim},
                                options, claim == kNoClaim ? Status::invalid_claim : Status::ok);
  if (started.status == Status::ok) {
    state.dispatcher.note_claim_used(claim);
  }
  return started;
}

Status cancel_by(WorkerState& state, Request& request, Action::Kind how) {
  if (const std::uint64_t handle = state.requests.handle_of(request); handle != 0) {
    state.access.act({how, handle});
    return Status::ok;
  }
  // One that has just completed has lost the race, which is no mistake.
  const bool completed = !request.pending() && request.result().status != Status::invalid_request;
  return completed ? Status::ok : Status::invalid_request;
}

}  // namespace

[[gnu::flatten, gnu::hot]] Started Worker::send(Peer to, Tag tag, const Source& data,
                                                const Options& options) noexcept {
  return start(*state_, {.kind = Kind::send, .peer = to, .subject = tag, .source = &data}, options);
}

[[gnu::hot]] Started Worker::receive(const Match& match, const Target& buffer,
                                     const Options& options) noexcept {
  return start(*state_, matching(Kind::receive, match, &buffer), options);
}

Started Worker::probe(const Match& match, const Options& options) noexcept {
  // Inline, a loop of probes must make progress.
  state_->access.poll({}, {}, false);
  return start(*state_, matching(Kind::probe, match), options);
}

Started Worker::claim(const Match& match, const Options& options) noexcept {
  state_->access.poll({}, {}, false);
  return start(*state_, matching(Kind::claim, match), options);
}

Started Worker::receive_claimed(Claim claim, const Target& buffer,
                                const Options& options) noexcept {
  return redeem(*state_, claim, &buffer, options);
}

Started Worker::discard(Claim claim, const Options& options) noexcept {
  return redeem(*state_, claim, nullptr, options);
}

[[gnu::flatten, gnu::hot]] Started Worker::send_active(Peer to, HandlerId id,
                                                       std::span<const std::byte> header,
                                                       const Source& data,
                                                       const Options& options) noexcept {
  return start(*state_,
               {.kind = Kind::active_message,
                .flags = wire::kWantsResult,
                .peer = to,
                .subject = id,
                .header = header,
                .source = &data},
               options, check_active(id, header));
}

[[gnu::flatten, gnu::hot]] Started Worker::call(Peer to, HandlerId id,
                                                std::span<const std::byte> header,
                                                const Source& data, const Target& reply,
                                                const Options& options) noexcept {
  return start(*state_,
               {.kind = Kind::call,
                .peer = to,
                .subject = id,
                .header = header,
                .source = &data,
                .target = &reply},
               options, check_active(id, header));
}

[[gnu::flatten, gnu::hot]] Started Worker::reply(Caller& caller, const Source& data,
                                                 const Options& options) noexcept {
  Started started = start(*state_,
                          {.kind = Kind::reply,
                           .peer = caller.peer,
                           .subject = caller.ticket,
                           .detail = caller.room,
                           .source = &data},
                          options, caller.ticket == 0 ? Status::invalid_caller : Status::ok);
  if (started.status == Status::ok) {
    caller.ticket = 0;
  }
  return started;
}

[[gnu::hot]] Started Worker::stream_send(Peer to, const Source& data,
                                         const Options& options) noexcept {
  return start(*state_, {.kind = Kind::stream_send, .peer = to, .source = &data}, options);
}

Started Worker::stream_close(Peer to, const Options& options) noexcept {
  return start(*state_, {.kind = Kind::stream_close, .peer = to}, options);
}

Started Worker::stream_receive(Peer from, const Target& buffer, StreamWait wait,
                               const Options& options) noexcept {
  return start(*state_,
               {.kind = Kind::stream_receive,
                .peer = from,
                .subject = wait.all ? 1U : 0U,
                .detail = wait.element_bytes,
                .target = &buffer},
               options, wait.element_bytes == 0 ? Status::invalid_element_size : Status::ok);
}

Started Worker::stream_borrow(Peer from, const Options& options) noexcept {
  return start(*state_, {.kind = Kind::stream_borrow, .peer = from, .detail = 1}, options);
}

[[gnu::flatten, gnu::hot]] Started Worker::put(const Remote& to, const Source& data,
                                               const Options& options) noexcept {
  return start(*state_, remote_access(Kind::put, to, {}, &data), options);
}

Started Worker::put_notify(const Remote& to, const Source& data, Notification notification,
                           const Options& options) noexcept {
  const wire::PutHeader header{notification.handler, notification.value};
  return start(*state_, remote_access(Kind::put, to, mem::bytes_of(header), &data), options,
               check_active(notification.handler, {}));
}

[[gnu::flatten, gnu::hot]] Started Worker::get(const Remote& from, const Target& buffer,
                                               const Options& options) noexcept {
  return start(*state_, remote_access(Kind::get, from, {}, nullptr, &buffer), options);
}

[[gnu::flatten, gnu::hot]] Started Worker::atomic(const Remote& at, const Atomic& atomic,
                                                  const Options& options) noexcept {
  const wire::AtomicHeader header{atomic.operand, atomic.expected,
                                  static_cast<std::uint8_t>(atomic.op), atomic.bytes,
                                  static_cast<std::uint8_t>(atomic.fetch ? 1 : 0)};
  const bool valid =
      (atomic.bytes == 4 || atomic.bytes == 8) && atomic.op <= Atomic::Op::compare_swap;
  return start(*state_, remote_access(Kind::atomic, at, mem::bytes_of(header), nullptr), options,
               valid ? Status::ok : Status::invalid_atomic);
}

Started Worker::flush(Peer peer, const Options& options) noexcept {
  return start(*state_, {.kind = Kind::flush, .peer = peer}, options);
}

Status Worker::flush(Peer peer, std::uint64_t user) noexcept {
  return flush(peer, {.user = user, .never_immediate = true}).status;
}

Status Worker::close(Peer peer, CloseMode mode, std::uint64_t user) noexcept {
  const Status status =
      start(*state_,
            {.kind = Kind::close, .peer = peer, .subject = static_cast<std::uint64_t>(mode)},
            {.user = user, .never_immediate = true})
          .status;
  // So that the very next send is refused, as it is inline.
  if (state_->site->mode() == Mode::dedicated) {
    std::ignore = state_->pause();
  }
  return status;
}

Status Worker::fence(Peer peer) noexcept {
  const Status status = state_->check_known(peer);
  if (status == Status::ok) {
    state_->access.act({Action::Kind::fence, 0, peer});
  }
  return status;
}

Status Worker::set_peer_context(Peer peer, void* context) noexcept {
  if (state_->peers.status(peer) == Status::invalid_peer) {
    return Status::invalid_peer;
  }
  state_->dispatcher.set_peer_context(peer, context);
  return Status::ok;
}

Loan Worker::keep(const Arrival& arrival) noexcept {
  return state_->dispatcher.keep(arrival);
}

Status Worker::release(Loan loan) noexcept {
  return state_->dispatcher.release(loan);
}

Request* Worker::new_request() noexcept {
  return state_->requests.take_from_pool();
}

Status Worker::release(Request& request) noexcept {
  return state_->requests.release(request);
}

Status Worker::cancel(Request& request) noexcept {
  return cancel_by(*state_, request, Action::Kind::cancel);
}

Status Worker::cancel_unmatched(Request& request) noexcept {
  return cancel_by(*state_, request, Action::Kind::cancel_unmatched);
}

}  // namespace tern
