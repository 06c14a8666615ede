#include "lcore/inline_access.hpp"

#include <chrono>
#include <utility>

namespace tern::lcore {
namespace {

constexpr Duration kPrompt = std::chrono::microseconds(1);
constexpr std::uint64_t kPromptSendsToTrust = 32;

// A lone completion was probably just written, and a wide load of it would stall.
std::size_t take(mem::FlatQueue<Completion>& queue, std::span<Completion> out) {
  if (queue.size() != 1 || out.empty()) {
    return queue.take(out);
  }
  const Completion& done = queue.first(1).front();
  out[0].user = done.user;
  out[0].tag = done.tag;
  out[0].length = done.length;
  out[0].peer = done.peer;
  out[0].value = done.value;
  out[0].handle = done.handle;
  out[0].kind = done.kind;
  out[0].status = done.status;
  out[0].delivery = done.delivery;
  out[0].has_immediate_data = done.has_immediate_data;
  queue.remove_first(1);
  return 1;
}

}  // namespace

[[gnu::noinline, gnu::flatten, gnu::hot]] bool InlineAccess::transmit() {
  engine_.set_time(station_.now());
  return engine_.transmit();
}

// The first send after a poll may be a lone one, and must not wait for company.
template <class Post>
auto InlineAccess::post_sends(bool lone, Post post) {
  transport::Scheduler& scheduler = engine_.scheduler();
  const bool first = !std::exchange(sent_since_poll_, true);
  // An application that has long been sending right after its polls is taken to do so again, and
  // the clock is read once the frame has left. A wrong guess spoils one round-trip sample.
  const Time polled_at = scheduler.now();
  if (first && prompt_sends_ < kPromptSendsToTrust) {
    engine_.set_time(station_.now());
  }
  scheduler.expect_lone_message(first && lone);
  const auto result = post();
  if (first) {
    scheduler.expect_lone_message(false);
    scheduler.release_deferred();
    engine_.transmit();
    prompt_sends_ = station_.now() - polled_at < kPrompt ? prompt_sends_ + 1 : 0;
  } else {
    transmit_if_ready();
  }
  return result;
}

[[gnu::flatten, gnu::hot]] void InlineAccess::send(std::span<const Send> burst) {
  const Baton::Run run(station_.baton());
  post_sends(burst.size() == 1, [&] { return endpoint_.send(burst), true; });
}

[[gnu::flatten, gnu::hot]] std::size_t InlineAccess::inject(std::span<const Send> burst) {
  const Baton::Run run(station_.baton());
  return post_sends(burst.size() == 1, [&] { return endpoint_.inject(burst); });
}

[[gnu::flatten, gnu::hot]] void InlineAccess::receive(std::span<const Receive> burst) {
  const Baton::Run run(station_.baton());
  endpoint_.receive(burst);
  transmit_if_ready();
}

[[gnu::noinline, gnu::flatten, gnu::hot]] Access::Start InlineAccess::start(
    const messaging::Command& command, Completion* immediate) {
  const Baton::Run run(station_.baton());
  if (command.timeout != Duration::max()) [[unlikely]] {
    engine_.set_time(station_.now());
  }
  if (!messaging::is_outbound(command.kind)) {
    return start_control(command, immediate);
  }
  return post_sends(true, [&] { return endpoint_.start(command, immediate); });
}

bool InlineAccess::pack_behind(const messaging::Command& command) {
  if (!sent_since_poll_ || command.timeout != Duration::max()) [[unlikely]] {
    return false;
  }
  const Baton::Run run(station_.baton());
  transport::Connection* connection = endpoint_.pack_at_once(command);
  if (connection != nullptr) [[likely]] {
    connection->schedule_behind();
    transmit_if_ready();
  }
  return connection != nullptr;
}

[[gnu::noinline]] Access::Start InlineAccess::start_control(const messaging::Command& command,
                                                            Completion* immediate) {
  const bool pushes = command.kind == OperationKind::flush || command.kind == OperationKind::close;
  if (pushes) {
    engine_.set_time(station_.now());
  }
  const Start start = endpoint_.start(command, immediate);
  if (pushes) {
    engine_.scheduler().release_deferred();
    engine_.transmit();
  } else {
    transmit_if_ready();
  }
  return start;
}

[[gnu::noinline]] void InlineAccess::act(const messaging::Action& action) {
  const Baton::Run run(station_.baton());
  endpoint_.act(action);
  transmit_if_ready();
}

void InlineAccess::take_back(std::size_t arrivals, std::span<void* const> holds) {
  const Baton::Run run(station_.baton());
  endpoint_.take_back(arrivals, holds);
}

[[gnu::flatten, gnu::hot]] Access::Polled InlineAccess::poll(std::span<Completion> out,
                                                             std::span<messaging::Notice> notices,
                                                             bool waiting) {
  const Baton::Run run(station_.baton());
  const auto fills = [](const auto& queue, auto room) {
    return !room.empty() && queue.size() >= room.size();
  };
  if (run.is_shared()) [[unlikely]] {
    endpoint_.prefetch();
  }
  sent_since_poll_ = false;
  bool worked = false;
  // While reports fill the caller's room, more frames would only overtake its receives.
  if (fills(endpoint_.completions(), out) || fills(endpoint_.notices(), notices)) {
    engine_.scheduler().release_deferred();
    worked = transmit_if_ready();
  } else {
    station_.note_poll();
    worked = engine_.turn(station_.now(), waiting && endpoint_.reports_ready() == 0);
  }
  return {static_cast<std::uint32_t>(take(endpoint_.completions(), out)),
          static_cast<std::uint16_t>(endpoint_.notices().take(notices)), worked};
}

void InlineAccess::push() {
  const Baton::Run run(station_.baton());
  engine_.scheduler().release_deferred();
  transmit_if_ready();
}

bool InlineAccess::arm() {
  station_.note_sleepers(1);
  const Baton::Run run(station_.baton());
  doorbell.arm();
  engine_.scheduler().release_deferred();
  transmit_if_ready();
  const bool may_sleep = endpoint_.reports_ready() == 0;
  if (may_sleep) {
    caretaker_.hurry();
  }
  return may_sleep;
}

void InlineAccess::disarm() {
  doorbell.disarm();
  station_.note_sleepers(-1);
}

bool InlineAccess::deliver() {
  if (endpoint_.reports_ready() != 0) {
    doorbell.ring_if_armed();
  }
  return false;
}

}  // namespace tern::lcore
