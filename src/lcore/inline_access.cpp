#include "lcore/inline_access.hpp"

#include <chrono>
#include <utility>

namespace tern::lcore {
namespace {

constexpr Duration kPrompt = std::chrono::microseconds(1);
constexpr std::uint64_t kPromptSendsToTrust = 32;

}  // namespace

bool InlineAccess::transmit_if_ready() {
  if (!engine_.scheduler().has_ready()) {
    return false;
  }
  engine_.set_time(station_.now());
  return engine_.transmit();
}

// The first send after a poll may be a lone one, and must not wait for company.
template <class Post>
std::size_t InlineAccess::post_sends(std::span<const Send> burst, Post post) {
  const Baton::Run run(station_.baton());
  if (std::exchange(sent_since_poll_, true)) {
    const std::size_t taken = post();
    transmit_if_ready();
    return taken;
  }
  transport::Scheduler& scheduler = engine_.scheduler();
  // An application that has long been sending right after its polls is taken to do so again, and
  // the clock is read once the frame has left. A wrong guess spoils one round-trip sample.
  const Time polled_at = scheduler.now();
  if (prompt_sends_ < kPromptSendsToTrust) {
    engine_.set_time(station_.now());
  }
  scheduler.expect_lone_message(burst.size() == 1);
  const std::size_t taken = post();
  scheduler.expect_lone_message(false);
  scheduler.release_deferred();
  engine_.transmit();
  prompt_sends_ = station_.now() - polled_at < kPrompt ? prompt_sends_ + 1 : 0;
  return taken;
}

[[gnu::flatten]] void InlineAccess::send(std::span<const Send> burst) {
  post_sends(burst, [&] { return endpoint_.send(burst), burst.size(); });
}

[[gnu::flatten]] std::size_t InlineAccess::inject(std::span<const Send> burst) {
  return post_sends(burst, [&] { return endpoint_.inject(burst); });
}

void InlineAccess::receive(std::span<const Receive> burst) {
  const Baton::Run run(station_.baton());
  endpoint_.receive(burst);
  transmit_if_ready();
}

void InlineAccess::control(const Control& control) {
  const Baton::Run run(station_.baton());
  engine_.set_time(station_.now());
  control.apply(endpoint_);
  engine_.scheduler().release_deferred();
  engine_.transmit();
}

[[gnu::flatten]] Access::Polled InlineAccess::poll(std::span<Completion> out, bool waiting) {
  const Baton::Run run(station_.baton());
  sent_since_poll_ = false;
  bool worked = false;
  // While completions fill `out`, more frames would only overtake the application's receives.
  if (out.empty() || endpoint_.completions_ready() < out.size()) {
    station_.note_poll();
    worked = engine_.turn(station_.now(), waiting && endpoint_.completions_ready() == 0);
  } else {
    engine_.scheduler().release_deferred();
    worked = transmit_if_ready();
  }
  return {endpoint_.take_completions(out), worked};
}

}  // namespace tern::lcore
