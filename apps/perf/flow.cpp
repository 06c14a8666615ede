#include "perf/flow.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "common/tool.hpp"

namespace tern::perf {

using apps::require;

Flow::Flow(Context& context, std::uint16_t port, const Address& server, const Plan& plan)
    : plan_(plan),
      outgoing_(plan, plan.window),
      echo_(plan.test == Test::lat ? plan : Plan{}, 1),
      worker_(context, port),
      server_(worker_.connect(server)),
      free_places_(plan.window) {
  std::iota(free_places_.begin(), free_places_.end(), 0);
  request(Request::Kind::start);
}

void Flow::request(Request::Kind kind) {
  require(worker_,
          worker_.receive({server_, kReportTag, kExactTag, apps::writable_bytes_of(report_)}),
          server_);
  require(worker_,
          worker_.inject({server_, kRequestTag, apps::bytes_of(Request{kind, plan_, sent_})}),
          server_);
  waiting_ = true;
}

void Flow::run_until(Clock::time_point end, Histogram& round_trips) {
  end_ = end;
  round_trips_ = &round_trips;
  running_ = waiting_ = true;
  if (plan_.test == Test::lat) {
    ping();
    ping_sent_ = Clock::now();
  } else {
    fill_window();
  }
}

bool Flow::step(bool wait) {
  const std::size_t count = wait ? worker_.wait(completions_) : worker_.poll(completions_);
  for (const Completion& completion : std::span(completions_).first(count)) {
    require(worker_, completion);
    if (completion.kind == OperationKind::send) {
      free_places_.push_back(static_cast<std::uint32_t>(completion.user));
    } else if (completion.tag == kDataTag) {
      handle_echo(completion);
    } else {
      handle_report();
    }
  }
  if (running_ && count != 0) {
    advance();
  }
  return count != 0;
}

void Flow::handle_report() {
  waiting_ = false;
  if (report_.problem == Report::Problem::no_bare_port) {
    throw std::runtime_error("--bare: the server was started without it");
  }
  if (report_.problem != Report::Problem::none) {
    throw std::runtime_error(
        "the server has no room for this test: lower --size, --window or "
        "--peers, or raise its max_operations");
  }
}

void Flow::handle_echo(const Completion& completion) {
  echo_due_ = false;
  if (plan_.verify != 0) [[unlikely]] {
    corrupt_echoes_ += completion.length == plan_.size && has_pattern(echo_[0], sent_ - 1) ? 0 : 1;
  }
}

void Flow::advance() {
  if (echo_due_ || free_places_.empty()) {
    return;
  }
  const bool is_lat = plan_.test == Test::lat;
  const bool goes_on = (is_lat ? ping_sent_ : Clock::now()) < end_;
  if (goes_on) {
    is_lat ? ping() : fill_window();
  }
  // From one ping to the next, so that the clock is read while a message is in flight.
  if (is_lat) {
    const Clock::time_point now = Clock::now();
    round_trips_->add(now - std::exchange(ping_sent_, now));
  }
  if (!goes_on && free_places_.size() == plan_.window) {
    running_ = false;
    request(Request::Kind::settle);
  }
}

Send Flow::next_message(std::uint64_t place) {
  if (plan_.verify != 0) [[unlikely]] {
    write_pattern(outgoing_[place], sent_);
  }
  ++sent_;
  return {server_, kDataTag, outgoing_[place], place};
}

void Flow::ping() {
  if (plan_.size <= kMaxInject) {
    require(worker_, worker_.inject(next_message(0)), server_);
  } else {
    require(worker_, worker_.send(next_message(0)), server_);
    free_places_.pop_back();
  }
  require(worker_, worker_.receive({server_, kDataTag, kExactTag, echo_[0]}), server_);
  echo_due_ = true;
}

void Flow::fill_window() {
  while (!free_places_.empty()) {
    const auto burst = std::span(sends_).first(std::min(free_places_.size(), kBurst));
    for (Send& message : burst) {
      message = next_message(free_places_.back());
      free_places_.pop_back();
    }
    require(worker_, worker_.send(burst).status, server_);
  }
}

void Flow::close() {
  require(worker_, worker_.close());
}

}  // namespace tern::perf
