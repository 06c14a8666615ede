#include "perf/server.hpp"

#include <algorithm>

#include "common/tool.hpp"

namespace tern::perf {

Server::Server(Context& context, std::uint16_t port, BareLink* bare)
    : worker_(context, port), bare_(bare), operations_left_(context.settings().max_operations - 1) {
  worker_.set_handler(kDataHandler,
                      {[](void* self, Arrival& arrival) {
                         static_cast<Server*>(self)->had_arrival_ = true;
                         if (arrival.peer_context != nullptr) {
                           static_cast<Session*>(arrival.peer_context)->handle(arrival);
                         }
                       },
                       this});
  post_request_receive();
}

void Server::post_request_receive() {
  const Receive receive{kAnyPeer, kRequestTag, kExactTag, apps::writable_bytes_of(request_),
                        kRequestUser};
  apps::require(worker_, worker_.receive(receive), kAnyPeer);
}

bool Server::handle(std::size_t count) {
  for (auto left = std::span(completions_).first(count); !left.empty();) {
    if (left.front().user == kRequestUser) [[unlikely]] {
      handle_request(left.front());
      left = left.subspan(1);
      continue;
    }
    std::unique_ptr<Session>& session = sessions_[left.front().user >> Session::kPlaceBits];
    left = left.subspan(session->handle(left));
    if (session->is_over()) [[unlikely]] {
      end(session);
    }
  }
  flush_reposts();
  return std::exchange(had_arrival_, false) || count != 0;
}

void Server::handle_request(const Completion& completion) {
  const Request request = request_;
  post_request_receive();
  if (completion.status != Status::ok || completion.length != sizeof request) {
    return;
  }
  const auto found = std::ranges::find_if(sessions_, [&](const auto& session) {
    return session && session->peer() == completion.peer && session->ended_by() == Status::ok;
  });
  if (request.kind == Request::Kind::start) {
    expects_more_ = false;
    start(completion.peer, request.plan, request.sent);
  } else if (request.kind == Request::Kind::join) {
    joined_[request.sent].push_back(completion.peer);
  } else if (request.kind == Request::Kind::expect_more) {
    expects_more_ = true;
  } else if (found == sessions_.end()) {
    return;
  } else if (request.kind == Request::Kind::settle) {
    (*found)->settle(request.sent);
  } else if (bare_ == nullptr) {
    refuse(completion.peer, Report::Problem::no_bare_port);
  } else {
    (*found)->send_report();
    // Sends it now, even if it is not the first message since the last poll.
    worker_.poll();
    try {
      (*found)->lend_buffers(*bare_);
    } catch (const std::runtime_error& error) {
      failure_ = error.what();
    }
  }
}

void Server::start(Peer client, const Plan& plan, std::uint64_t token) {
  std::vector<Peer> connections{client};
  if (const auto aliases = joined_.extract(token)) {
    connections.append_range(aliases.mapped());
  }
  if (!plan.is_valid() || connections.size() != plan.connections() ||
      Session::operations_for(plan) > operations_left_) {
    refuse(client, Report::Problem::no_room);
    return;
  }
  auto vacant = std::find(sessions_.begin(), sessions_.end(), nullptr);
  if (vacant == sessions_.end()) {
    vacant = sessions_.emplace(vacant);
  }
  flush_reposts();
  try {
    *vacant =
        std::make_unique<Session>(worker_, reposts_, vacant - sessions_.begin(), connections, plan);
  } catch (const std::exception&) {
    refuse(client, Report::Problem::no_room);
    return;
  }
  ++active_;
  operations_left_ -= Session::operations_for(plan);
  (*vacant)->send_report();
  flush_reposts();
}

void Server::refuse(Peer client, Report::Problem problem) {
  std::ignore = worker_.inject({client, kReportTag, apps::bytes_of(Report{.problem = problem})});
}

void Server::flush_reposts() {
  for (std::span<const Receive> left = reposts_.take(); !left.empty();) {
    const Posted posted = worker_.receive(left);
    left = left.subspan(posted.count);
    if (!left.empty()) {
      std::unique_ptr<Session>& session = sessions_[left.front().user >> Session::kPlaceBits];
      session->note_end(posted.status);
      if (session->is_over()) {
        end(session);
      }
      left = left.subspan(1);
    }
  }
}

void Server::end(std::unique_ptr<Session>& session) {
  if (session->ended_by() != Status::peer_closed) {
    failure_ = worker_.explain(session->ended_by(), session->peer());
  } else if (session->saw_corruption()) {
    failure_ = "messages from a client failed verification";
  }
  operations_left_ += Session::operations_for(session->plan());
  session = nullptr;
  --active_;
}

}  // namespace tern::perf
