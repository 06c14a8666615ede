#include "sim/driver.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

namespace tern::sim {
namespace {

using test::Scattered;

bool waits_for_peer(OperationKind kind) {
  return kind == OperationKind::receive || kind == OperationKind::stream_receive ||
         kind == OperationKind::stream_borrow;
}

}  // namespace

Driver::Driver(Run& run, Handler handler)
    : run_(run),
      handler_(std::move(handler)),
      free_slots_(small_options().settings.max_operations) {
  std::iota(free_slots_.begin(), free_slots_.end(), 0);
  for (Node* node : run.nodes) {
    device_ = node->endpoint->add_memory_kind(Scattered::kDeviceCopier).value_or(MemoryKind::host);
  }
  run.collect = [this] { collect(); };
}

Driver::Memory Driver::memory(const test::Buffer& content, Scattered::Form form) {
  return std::make_shared<Scattered>(content, form, device_);
}

Driver::Memory Driver::memory(const test::Buffer& content) {
  Dice& dice = run_.dice;
  const std::uint64_t form = dice.chance(0.4) ? 0 : dice.between(0, Scattered::kForms - 1);
  Memory made = memory(content, static_cast<Scattered::Form>(form));
  if (run_.disrupted && dice.chance(0.2)) {
    made->fail_at = dice.one_of({Scattered::kFailAtStart, dice.between(0, content.size())});
  }
  return made;
}

void Driver::start(std::size_t node, messaging::Command command, const Memory& source,
                   const Memory& target, Then then) {
  Dice& dice = run_.dice;
  command.user = next_user_++;
  const Running& running = running_[command.user] = {source,
                                                     target,
                                                     {command.header.begin(), command.header.end()},
                                                     free_slots_.back(),
                                                     std::move(then)};
  free_slots_.pop_back();
  receives_ += waits_for_peer(command.kind) ? 1 : 0;
  command.header = running.header;
  command.source = source ? &source->layout() : nullptr;
  command.target = target ? &target->layout() : nullptr;
  command.addressee.request = command.user << 32U | running.request_slot;
  if (run_.disrupted && command.kind != OperationKind::close) {
    const Duration soon = dice.up_to(dice.one_of<Duration>({0ns, 30us, 5ms}));
    // A call whose handler has failed would otherwise wait for ever, as would a send with no
    // receive.
    command.timeout = dice.chance(0.1) ? soon : 2s;
    if (dice.chance(0.1)) {
      run_.after(soon, [this, node, request = command.addressee.request] {
        run_.endpoint(node).act({messaging::Action::Kind::cancel, request});
      });
    }
  }
  run_.endpoint(node).start(command, nullptr);
}

bool Driver::ended_as(const Completion& completion, Status expected) const {
  if (completion.status != expected && !run_.disrupted) {
    throw CheckFailed(fmt::format("an operation of kind {} ended with: {}",
                                  static_cast<int>(completion.kind), to_string(completion.status)));
  }
  return completion.status == expected;
}

void Driver::complete(const Completion& completion) {
  check(run_.has_liar || completion.status != Status::protocol_error,
        "a protocol error between honest peers");
  const auto entry = running_.extract(completion.user);
  check(!entry.empty(), "an operation completed twice");
  const Running& running = entry.mapped();
  free_slots_.push_back(running.request_slot);
  receives_ -= waits_for_peer(completion.kind) ? 1 : 0;
  for (const Memory& memory : {running.source, running.target}) {
    check(!memory || (memory->starts == memory->finishes && memory->starts <= 1),
          "a packer was not finished exactly once");
    check(!memory || memory->gaps_are_intact(), "a write outside the layout");
  }
  running.then(completion);
}

void Driver::collect() {
  for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
    for (const messaging::Notice& notice : std::exchange(run_.nodes[node]->notices, {})) {
      if (notice.addressee) {
        complete(notice.completion);
      } else {
        handler_(node, notice);
        run_.endpoint(node).take_back(1, {&notice.arrival.hold, 1});
      }
    }
  }
}

}  // namespace tern::sim
