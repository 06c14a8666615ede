#include "perf/session.hpp"

#include <algorithm>
#include <cstring>

#include "common/tool.hpp"
#include "perf/connections.hpp"

namespace tern::perf {

// For lat, a second place lets the echo leave before the repost. A handler may be given a message
// before the completion of the one that it replaces has been read.
std::size_t Session::places_for(const Plan& plan) {
  constexpr std::uint64_t kLongestWithASpare = 1U << 20U;
  const bool spare = plan.uses_handler() || (plan.is_echoed() && plan.size <= kLongestWithASpare);
  return plan.window * (spare ? 2 : 1);
}

Session::Session(Worker& worker, Reposts& reposts, std::uint64_t id,
                 const std::vector<Peer>& connections, const Plan& plan)
    : worker_(worker),
      reposts_(reposts),
      id_(id << kPlaceBits),
      peer_(connections.front()),
      plan_(plan),
      peers_(by_place(connections, places_for(plan))),
      buffers_(plan, plan.size, places_for(plan)),
      side_(plan),
      numbers_(places_for(plan)),
      callers_(plan.uses_handler() ? places_for(plan) : 1),
      at_start_(worker.counters()) {
  if (plan.is_remote_access()) {
    write_region();
    report_.key = worker_.register_region(buffers_.all(), {true, true, true});
  } else {
    outstanding_ += plan.uses_handler() ? 0 : places_for(plan);
    for (std::size_t place = 0; place < places_for(plan); ++place) {
      reuse(place);
    }
  }
  for (std::size_t i = 0; i < side_.window(); ++i) {
    ++outstanding_;
    receive_side_stream();
  }
  for (const Peer peer : connections) {
    std::ignore = worker_.set_peer_context(peer, this);
    // A client ends its session by closing, which fails this receive and all the others.
    outstanding_ += worker_.receive({peer, kGoneTag, kExactTag, {}, id_}) == Status::ok ? 1 : 0;
  }
}

Session::~Session() {
  for (const auto& [arrival, loan] : kept_) {
    worker_.release(loan);
  }
  if (plan_.is_remote_access()) {
    worker_.deregister_region(report_.key);
  }
}

void Session::write_region() {
  for (std::size_t place = 0; plan_.api == Api::get && plan_.verify != 0 && place < plan_.window;
       ++place) {
    write_pattern(buffers_[place], place);
  }
}

void Session::lend_buffers(BareLink& bare) {
  bare.serve(buffers_);
  write_region();
}

void Session::note_end(Status status) {
  --outstanding_;
  if (ended_by_ == Status::ok) {
    ended_by_ = status;
    for (const Peer peer : connections()) {
      std::ignore = worker_.set_peer_context(peer, nullptr);
    }
  }
}

void Session::reuse(std::size_t place) {
  if (plan_.api == Api::tag) {
    numbers_[place] = next_number_++;
    post_tagged(*reposts_.add(1), place);
  } else if (plan_.uses_handler()) {
    free_places_.push_back(place);
  } else {
    numbers_[place] = next_number_++;
    const Options options{.user = id_ | place, .never_immediate = true};
    if (const Status status =
            worker_.stream_receive(peers_[place], buffers_[place], {.all = true}, options).status;
        status != Status::ok) {
      note_end(status);
    }
  }
}

void Session::receive_side_stream() {
  if (const Status status = worker_.receive({peer_, kSideStreamTag, kExactTag, side_.buffer, id_});
      status != Status::ok) {
    note_end(status);
  }
}

// If the client has gone, the next receive finds out.
[[gnu::always_inline]] inline bool Session::answer(std::span<const std::byte> bytes, Caller& caller,
                                                   std::size_t place) {
  const Options options{.user = id_ | place, .level = Level::reusable};
  const auto is_running = [](const Started& started) {
    return started.status == Status::ok && !started.immediate;
  };
  if (plan_.api == Api::rpc) {
    return is_running(worker_.reply(caller, bytes.first(plan_.answer_size()), options));
  }
  if (!plan_.is_echoed()) {
    return false;
  }
  if (plan_.api == Api::tag && bytes.size() <= kMaxInject) {
    std::ignore = worker_.inject({peer_, kDataTag, bytes});
    return false;
  }
  if (plan_.api == Api::am) {
    return is_running(worker_.send_active(peer_, kDataHandler, {}, bytes, options));
  }
  return is_running(plan_.api == Api::tag ? worker_.send(peer_, kDataTag, bytes, options)
                                          : worker_.stream_send(peer_, bytes, options));
}

std::size_t Session::handle(std::span<const Completion> completions) {
  const Completion& first = completions.front();
  if (first.status != Status::ok) [[unlikely]] {
    note_end(first.status);
  } else if (plan_.api == Api::tag && plan_.test != Test::lat && plan_.verify == 0) {
    return count_and_repost(completions);
  } else {
    handle_one(first, first.user & UINT32_MAX);
  }
  return 1;
}

std::size_t Session::count_and_repost(std::span<const Completion> completions) {
  const auto is_ours = [id = id_](const Completion& completion) {
    return completion.status == Status::ok && (completion.user ^ id) <= UINT32_MAX;
  };
  completions = {completions.begin(), std::ranges::find_if_not(completions, is_ours)};
  Receive* receive = reposts_.add(completions.size());
  for (const Completion& completion : completions) {
    post_tagged(*receive++, completion.user & UINT32_MAX);
  }
  count_deliveries(completions.size());
  return completions.size();
}

void Session::handle_one(const Completion& completion, std::size_t place) {
  if (completion.tag == kSideStreamTag) [[unlikely]] {
    receive_side_stream();
    return;
  }
  if (completion.kind == OperationKind::receive ||
      completion.kind == OperationKind::stream_receive) {
    const auto bytes = buffers_[place].first(completion.length);
    const bool answering = answer(bytes, callers_[plan_.uses_handler() ? place : 0], place);
    count_delivery(bytes, place);
    if (answering) {
      return;
    }
  }
  outstanding_ -= plan_.uses_handler() ? 1 : 0;
  reuse(place);
  if (!kept_.empty()) [[unlikely]] {
    place_kept();
  }
}

[[gnu::always_inline]] inline void Session::place_arrival(Arrival& arrival) {
  const std::size_t place = free_places_.back();
  const std::span<std::byte> buffer = buffers_[place];
  numbers_[place] = next_number_++;
  bool in_use = false;
  if (arrival.claim == kNoClaim) {
    std::copy_n(arrival.data.data(), arrival.data.size(), buffer.data());
    in_use = answer(buffer, arrival.caller, place);
    count_delivery(buffer, place);
  } else {
    callers_[place] = arrival.caller;
    const Options options{.user = id_ | place, .never_immediate = true};
    in_use = worker_.receive_claimed(arrival.claim, buffer, options).status == Status::ok;
  }
  if (in_use) {
    free_places_.pop_back();
    ++outstanding_;
  }
}

void Session::handle(Arrival& arrival) {
  if (arrival.length == plan_.size) [[likely]] {
    free_places_.empty() ? keep(arrival) : place_arrival(arrival);
  }
}

[[gnu::noinline]] void Session::keep(const Arrival& arrival) {
  if (const Loan loan = worker_.keep(arrival); loan != kNoLoan) {
    kept_.emplace_back(arrival, loan);
  }
}

void Session::place_kept() {
  for (; !kept_.empty() && !free_places_.empty(); kept_.pop_front()) {
    place_arrival(kept_.front().first);
    worker_.release(kept_.front().second);
  }
}

void Session::settle(std::uint64_t sent) {
  if (plan_.is_remote_access()) {
    // Tern counts these for the whole worker, which may have other clients too.
    report_.delivered =
        std::min(sent, worker_.counters().remote_accesses - at_start_.remote_accesses);
  }
  report_at_ = sent;
  if (report_.delivered >= sent || plan_.is_remote_access()) {
    send_report();
  }
}

void Session::send_report() {
  report_.retransmits = worker_.counters().retransmits - at_start_.retransmits;
  std::ignore = worker_.inject({peer_, kReportTag, apps::bytes_of(report_)});
}

}  // namespace tern::perf
