#include "perf/server.hpp"

#include <algorithm>
#include <new>

#include "common/tool.hpp"

namespace tern::perf {
namespace {

// An operation's `user` names its session and its place in that session's window.
constexpr unsigned kPlaceBits = 32;

std::size_t session_of(std::uint64_t user) {
  return user >> kPlaceBits;
}

std::size_t place_of(std::uint64_t user) {
  return user & UINT32_MAX;
}

std::size_t places_for(const Plan& plan) {
  const bool echo_is_injected = plan.test == Test::lat && plan.size <= kMaxInject;
  return echo_is_injected ? 2 : plan.window;
}

}  // namespace

Server::Session::Session(Peer client, const Plan& its_plan)
    : peer(client),
      plan(its_plan),
      places(places_for(plan)),
      buffers(plan, places),
      numbers(places) {}

Server::Server(Context& context, std::uint16_t port, BareLink* bare)
    : worker_(context, port), bare_(bare), operations_left_(context.settings().max_operations - 1) {
  reposts_.fill({.tag = kDataTag});
  post_request_receive();
}

void Server::post_request_receive() {
  const Receive receive{kAnyPeer, kRequestTag, kExactTag, apps::writable_bytes_of(request_),
                        kRequestUser};
  apps::require(worker_, worker_.receive(receive), kAnyPeer);
}

bool Server::step(std::chrono::nanoseconds timeout) {
  return handle(worker_.wait(completions_, timeout));
}

bool Server::handle(std::size_t count) {
  for (const Completion& completion : std::span(completions_).first(count)) {
    if (completion.user == kRequestUser) [[unlikely]] {
      handle_request(completion);
    } else if (completion.status != Status::ok) [[unlikely]] {
      end_place(completion);
    } else if (Session& session = *sessions_[session_of(completion.user)];
               completion.kind == OperationKind::receive) {
      handle_data(session, completion);
    } else {
      repost(session, completion.user);
    }
  }
  flush_reposts();
  return count != 0;
}

void Server::handle_request(const Completion& completion) {
  const Request request = request_;
  post_request_receive();
  if (completion.status != Status::ok || completion.length != sizeof request) {
    return;
  }
  const auto found = std::ranges::find_if(sessions_, [&](const auto& session) {
    return session && session->peer == completion.peer && !session->ended;
  });
  if (request.kind == Request::Kind::start) {
    start(completion.peer, request.plan);
  } else if (found == sessions_.end()) {
    return;
  } else if (Session& session = **found; request.kind == Request::Kind::settle) {
    session.report_at = request.sent;
    report_if_settled(session);
  } else if (bare_ == nullptr) {
    send_report(completion.peer, {.problem = Report::Problem::no_bare_port});
  } else {
    send_report(completion.peer, session.report);
    bare_->serve();
  }
}

void Server::start(Peer client, const Plan& plan) {
  std::unique_ptr<Session> session;
  try {
    if (plan.is_valid() && places_for(plan) <= operations_left_) {
      session = std::make_unique<Session>(client, plan);
    }
  } catch (const std::bad_alloc&) {
    session = nullptr;
  }
  if (!session) {
    send_report(client, {.problem = Report::Problem::no_room});
    return;
  }
  auto vacant = std::find(sessions_.begin(), sessions_.end(), nullptr);
  if (vacant == sessions_.end()) {
    vacant = sessions_.emplace(vacant);
  }
  const auto index = static_cast<std::uint64_t>(vacant - sessions_.begin());
  session->earlier_retransmits = worker_.counters().retransmits;
  *vacant = std::move(session);
  ++active_;
  operations_left_ -= places_for(plan);
  for (std::size_t place = 0; place < places_for(plan); ++place) {
    repost(**vacant, index << kPlaceBits | place);
  }
  flush_reposts();
  send_report(client, {});
}

[[gnu::always_inline]] inline void Server::handle_data(Session& session,
                                                       const Completion& completion) {
  ++session.report.delivered;
  if (session.plan.verify != 0) [[unlikely]] {
    const std::size_t place = place_of(completion.user);
    const bool intact = completion.length == session.plan.size &&
                        has_pattern(session.buffers[place], session.numbers[place]);
    session.report.corrupt += intact ? 0 : 1;
  }
  if (session.plan.test == Test::lat) {
    echo(session, completion);
  } else {
    repost(session, completion.user);
  }
  report_if_settled(session);
}

// If the client has gone, the repost finds out.
void Server::echo(Session& session, const Completion& completion) {
  const Send reply{session.peer, kDataTag, session.buffers[place_of(completion.user)],
                   completion.user};
  if (session.plan.size <= kMaxInject) {
    std::ignore = worker_.inject(reply);
  } else if (worker_.send(reply) == Status::ok) {
    return;
  }
  repost(session, completion.user);
}

[[gnu::always_inline]] inline void Server::repost(Session& session, std::uint64_t user) {
  if (repost_count_ == reposts_.size()) [[unlikely]] {
    flush_reposts();
  }
  const std::size_t place = place_of(user);
  session.numbers[place] = session.posted++;
  Receive& receive = reposts_[repost_count_++];
  receive.from = session.peer;
  receive.buffer = session.buffers[place];
  receive.user = user;
}

void Server::flush_reposts() {
  std::span<const Receive> left = std::span(reposts_).first(std::exchange(repost_count_, 0));
  while (!left.empty()) {
    const Posted posted = worker_.receive(left);
    left = left.subspan(posted.count);
    if (!left.empty()) {
      end_place({.user = left.front().user, .peer = left.front().from, .status = posted.status});
      left = left.subspan(1);
    }
  }
}

// A client ends its session by closing, which fails each of the session's operations.
void Server::end_place(const Completion& completion) {
  std::unique_ptr<Session>& session = sessions_[session_of(completion.user)];
  if (!std::exchange(session->ended, true) && completion.status != Status::peer_closed) {
    failure_ = worker_.explain(completion);
  }
  ++operations_left_;
  if (--session->places == 0) {
    if (session->report.corrupt != 0) {
      failure_ = "messages from a client failed verification";
    }
    session = nullptr;
    --active_;
  }
}

void Server::report_settled(Session& session) {
  session.report_at = UINT64_MAX;
  session.report.retransmits = worker_.counters().retransmits - session.earlier_retransmits;
  send_report(session.peer, session.report);
}

void Server::send_report(Peer client, Report report) {
  std::ignore = worker_.inject({client, kReportTag, apps::bytes_of(report)});
  // Sends it now, even if it is not the first message since the last poll.
  std::ignore = worker_.poll({});
}

}  // namespace tern::perf
