#include "perf/flow.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "common/tool.hpp"
#include "perf/connections.hpp"

namespace tern::perf {

using apps::require;

thread_local Flow::Scratch Flow::shared_scratch;

Flow::Flow(Context& context, std::uint16_t port, const Address& server, const Trial& trial)
    : plan_(trial.plan),
      outgoing_(plan_, plan_.size, plan_.window),
      answers_(plan_, plan_.answer_size(), plan_.window),
      side_(plan_),
      worker_(context, port),
      server_(worker_.connect(server)),
      peers_{server_},
      free_places_(plan_.window),
      numbers_(plan_.window) {
  std::iota(free_places_.begin(), free_places_.end(), 0);
  worker_.set_handler(kDataHandler, {[](void* self, Arrival& arrival) {
                                       static_cast<Flow*>(self)->handle_arrival(arrival);
                                     },
                                     this});
  // An echo that a handler waits for has no receive to tell of a dead server.
  if (plan_.api == Api::am) {
    require(worker_, worker_.receive({server_, kGoneTag}), server_);
  }
  plan_.aliases != 0 ? join_aliases(server, trial.link) : request(Request::Kind::start);
  peers_ = by_place(std::move(peers_), plan_.window);
  if (trial.zero_copy && plan_.size != 0) {
    context.register_memory(outgoing_.all());
    registry_ = &context;
  }
}

Flow::~Flow() {
  worker_.close(CloseMode::force);
  if (registry_ != nullptr) {
    registry_->deregister_memory(outgoing_.all());
  }
}

void Flow::join_aliases(const Address& server, const std::string& link) {
  nat_.emplace(link, worker_.address(), server, plan_.connections());
  join_.sent = std::random_device()();
  while (joining_ < plan_.aliases) {
    const Peer alias = peers_.emplace_back(worker_.connect(alias_of(server, ++joining_)));
    require(worker_, worker_.send({alias, kRequestTag, apps::bytes_of(join_), kNoPlace}), alias);
  }
  waiting_ = true;
}

void Flow::request(Request::Kind kind, std::uint64_t sent) {
  require(worker_,
          worker_.receive({server_, kReportTag, kExactTag, apps::writable_bytes_of(report_)}),
          server_);
  require(worker_,
          worker_.inject({server_, kRequestTag, apps::bytes_of(Request{kind, plan_, sent})}),
          server_);
  waiting_ = true;
}

void Flow::promise_more() {
  const Request more{Request::Kind::expect_more};
  require(worker_, worker_.inject({server_, kRequestTag, apps::bytes_of(more)}), server_);
}

void Flow::offer(const Arrivals& arrivals) {
  arrivals_ = std::make_unique<Arrivals>(arrivals);
  due_.resize(plan_.window);
}

void Flow::run_until(Clock::time_point end, Histogram& round_trips) {
  end_ = end;
  round_trips_ = &round_trips;
  running_ = waiting_ = true;
  if (plan_.test == Test::lat) {
    fill_side_stream();
    ping();
    ping_sent_ = Clock::now();
  } else if (arrivals_) {
    arrivals_->start(Clock::now());
    start_due();
  } else {
    fill_window();
  }
}

[[gnu::always_inline]] inline void Flow::handle(const Completion& completion) {
  require(worker_, completion);
  const auto place = static_cast<std::uint32_t>(completion.user);
  const OperationKind kind = completion.kind;
  if (kind == OperationKind::receive || kind == OperationKind::stream_receive) {
    if (completion.tag == kReportTag) {
      handle_report();
    } else {
      echo_due_ = false;
      if (plan_.verify != 0) [[unlikely]] {
        check_answer(answers_[0], completion.length, sent_ - 1);
      }
    }
    return;
  }
  if (completion.user == kNoPlace) [[unlikely]] {
    handle_placeless();
    return;
  }
  if (plan_.verify != 0) [[unlikely]] {
    if (kind == OperationKind::put) {
      // The server does not see a put, so it is read back.
      require(worker_, worker_.get(remote(place), answers_[place], {.user = place}).status,
              server_);
      return;
    }
    if (kind == OperationKind::call || kind == OperationKind::get) {
      check_answer(answers_[place], completion.length,
                   plan_.api == Api::get ? place : numbers_[place]);
    }
    corrupt_answers_ +=
        kind == OperationKind::atomic && completion.value != numbers_[place] ? 1 : 0;
  }
  if (arrivals_) [[unlikely]] {
    round_trips_->add(Clock::now() - due_[place]);
  }
  free_places_.push_back(place);
}

// Takes the sends at the start that call for nothing else, and returns the rest.
inline std::span<const Completion> Flow::free_places_of(std::span<const Completion> completions) {
  if (plan_.test == Test::lat || plan_.verify != 0 || arrivals_ || joining_ != 0) {
    return completions;
  }
  const auto rest = std::ranges::find_if(completions, [](const Completion& completion) {
    return completion.status != Status::ok || completion.kind != OperationKind::send;
  });
  const auto places =
      std::ranges::subrange(completions.begin(), rest) | std::views::transform(&Completion::user);
  free_places_.append_range(places);
  return {rest, completions.end()};
}

bool Flow::step(bool wait) {
  const bool keeps_time = running_ && arrivals_;
  wait &= !keeps_time;
  const bool echo_was_due = echo_due_;
  const std::size_t count =
      wait ? worker_.wait(scratch_.completions) : worker_.poll(scratch_.completions);
  for (const Completion& completion :
       free_places_of(std::span(scratch_.completions).first(count))) {
    handle(completion);
  }
  const bool progressed = count != 0 || echo_due_ != echo_was_due;
  if (running_ && (progressed || keeps_time)) {
    advance();
  }
  return progressed;
}

void Flow::handle_placeless() {
  if (joining_ == 0) {
    --side_.in_flight;
    ++side_.delivered;
    fill_side_stream();
  } else if (--joining_ == 0) {
    request(Request::Kind::start, join_.sent);
  }
}

void Flow::handle_report() {
  waiting_ = false;
  if (report_.problem == Report::Problem::no_bare_port) {
    throw std::runtime_error("--bare: the server was started without it");
  }
  if (report_.problem != Report::Problem::none) {
    throw std::runtime_error(
        "the server has no room for this test: lower --size, --window or --peers, or raise its "
        "max_operations");
  }
}

void Flow::handle_arrival(const Arrival& arrival) {
  if (arrival.claim == kNoClaim) {
    echo_due_ = false;
    check_answer(arrival.data, arrival.length, sent_ - 1);
  } else {
    // If this is refused, the connection has ended, and the receive for kGoneTag says so.
    std::ignore = worker_.receive_claimed(arrival.claim, answers_[0], {.never_immediate = true});
  }
}

void Flow::check_answer(std::span<const std::byte> bytes, std::size_t size, std::uint64_t number) {
  if (plan_.verify != 0) [[unlikely]] {
    corrupt_answers_ += size == plan_.answer_size() && has_pattern(bytes, number) ? 0 : 1;
  }
}

void Flow::advance() {
  if (echo_due_ || free_places_.empty()) {
    return;
  }
  const bool is_lat = plan_.test == Test::lat;
  const bool goes_on = (is_lat ? ping_sent_ : Clock::now()) < end_;
  if (goes_on && arrivals_) [[unlikely]] {
    start_due();
  } else if (goes_on) {
    is_lat ? ping() : fill_window();
  }
  // From one ping to the next, so that the clock is read while a message is in flight.
  if (is_lat) {
    const Clock::time_point now = Clock::now();
    round_trips_->add(now - std::exchange(ping_sent_, now));
  }
  if (!goes_on && free_places_.size() == plan_.window) {
    running_ = false;
    request(Request::Kind::settle, sent_);
  }
}

[[gnu::always_inline]] inline std::uint32_t Flow::take_place() {
  const std::uint32_t place = free_places_.back();
  free_places_.pop_back();
  if (plan_.verify != 0) [[unlikely]] {
    numbers_[place] = sent_;
    write_pattern(outgoing_[place], sent_);
  }
  ++sent_;
  return place;
}

[[gnu::always_inline]] inline Started Flow::start(std::uint32_t place, const Options& options) {
  const Peer to = peers_[place];
  switch (plan_.api) {
    case Api::am:
      return worker_.send_active(to, kDataHandler, {}, outgoing_[place], options);
    case Api::rpc:
      return worker_.call(to, kDataHandler, {}, outgoing_[place], answers_[place], options);
    case Api::stream:
      return worker_.stream_send(to, outgoing_[place], options);
    case Api::put:
      return worker_.put(remote(place), outgoing_[place], options);
    case Api::get:
      return worker_.get(remote(place), answers_[place], options);
    case Api::atomic:
      return worker_.atomic({to, report_.key},
                            {.bytes = static_cast<std::uint8_t>(plan_.size), .operand = 1},
                            options);
    case Api::tag:
      break;
  }
  return worker_.send(to, kDataTag, outgoing_[place], options);
}

[[gnu::always_inline]] inline void Flow::follow(const Started& started) {
  require(worker_, started.status, server_);
  if (started.immediate) {
    handle(*started.immediate);
  }
}

void Flow::ping() {
  const std::uint32_t place = take_place();
  if (plan_.api == Api::tag && plan_.size <= kMaxInject) {
    require(worker_, worker_.inject({server_, kDataTag, outgoing_[place]}), server_);
    free_places_.push_back(place);
  } else {
    follow(start(place, {.level = plan_.is_echoed() ? Level::reusable : Level::delivered}));
  }
  echo_due_ = plan_.is_echoed();
  if (plan_.api == Api::tag) {
    require(worker_, worker_.receive({server_, kDataTag, kExactTag, answers_[0]}), server_);
  } else if (plan_.api == Api::stream) {
    follow(worker_.stream_receive(server_, answers_[0], {.all = true}, {.never_immediate = true}));
  }
}

void Flow::fill_window() {
  if (plan_.api != Api::tag) {
    for (Options options; !free_places_.empty();) {
      options.user = take_place();
      follow(start(static_cast<std::uint32_t>(options.user), options));
    }
  }
  while (!free_places_.empty()) {
    const auto burst = std::span(scratch_.sends).first(std::min(free_places_.size(), kBurst));
    for (Send& message : burst) {
      const std::uint32_t place = take_place();
      message = {peers_[place], kDataTag, outgoing_[place], place};
    }
    require(worker_, worker_.send(burst).status, server_);
  }
}

void Flow::fill_side_stream() {
  for (; running_ && side_.in_flight < side_.window(); ++side_.in_flight) {
    require(worker_, worker_.send({server_, kSideStreamTag, side_.buffer, kNoPlace}), server_);
  }
}

void Flow::start_due() {
  for (const Clock::time_point now = Clock::now();
       !free_places_.empty() && arrivals_->next() <= now; arrivals_->advance()) {
    const std::uint32_t place = take_place();
    due_[place] = arrivals_->next();
    follow(start(place, {.user = place}));
  }
}

void Flow::close() {
  require(worker_, worker_.close());
}

}  // namespace tern::perf
