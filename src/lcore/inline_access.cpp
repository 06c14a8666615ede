#include "lcore/inline_access.hpp"

#include <utility>

namespace tern::lcore {

bool InlineAccess::transmit_if_ready() {
  if (!engine_.scheduler().has_ready()) {
    return false;
  }
  engine_.set_time(station_.now());
  return engine_.transmit();
}

// The first send after a poll may be a lone one, and must not wait for company.
void InlineAccess::after_sending() {
  if (!std::exchange(sent_since_poll_, true)) {
    engine_.scheduler().release_deferred();
  }
  transmit_if_ready();
}

void InlineAccess::send(std::span<const Send> burst) {
  const Baton::Run run(station_.baton());
  endpoint_.send(burst);
  after_sending();
}

std::size_t InlineAccess::inject(std::span<const Send> burst) {
  const Baton::Run run(station_.baton());
  const std::size_t taken = endpoint_.inject(burst);
  after_sending();
  return taken;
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

Access::Polled InlineAccess::poll(std::span<Completion> out) {
  const Baton::Run run(station_.baton());
  sent_since_poll_ = false;
  bool worked = false;
  // While completions fill `out`, more frames would only overtake the application's receives.
  if (out.empty() || endpoint_.completions_ready() < out.size()) {
    station_.note_poll();
    worked = engine_.turn(station_.now());
  } else {
    engine_.scheduler().release_deferred();
    worked = transmit_if_ready();
  }
  return {endpoint_.take_completions(out), worked};
}

}  // namespace tern::lcore
