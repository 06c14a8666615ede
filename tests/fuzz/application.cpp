#include "fuzz/application.hpp"

#include <bit>

namespace tern::fuzz {
namespace {

using namespace std::chrono_literals;
using messaging::Action;
using messaging::Command;
using Kind = OperationKind;

constexpr std::size_t kRegionBytes = 40'000;
constexpr std::size_t kMostPending = 200;
constexpr Tag kBystandersTag = 1'000'000;

}  // namespace

Application::Application(sim::Run& run, Input& input)
    : run_(run),
      input_(input),
      driver_(run, [this](std::size_t node, const auto& arrival) { handle(node, arrival); }),
      regions_(4, test::Buffer(kRegionBytes)) {
  for (std::size_t index = 0; index < regions_.size(); ++index) {
    messaging::Endpoint& endpoint = run.endpoint(index / 2);
    const bool writable = index % 2 == 0;
    endpoint.set_handler_known(kHandler, true);
    keys.push_back(endpoint
                       .add_region(Layout::contiguous(regions_[index].data(), kRegionBytes),
                                   {.read = true, .write = writable, .atomic = writable})
                       .value_or(Key{}));
  }
}

void Application::start(std::size_t node, const Command& command, bool sends, bool receives) {
  const auto memory = [&](bool wanted) {
    return wanted ? driver_.memory(test::Buffer(input_.size())) : nullptr;
  };
  const sim::Driver::Memory source = memory(sends);
  driver_.start(node, command, source, memory(receives), [this, node](const Completion& done) {
    if (done.kind == Kind::stream_borrow && done.handle != 0) {
      // So that the sanitizer sees the loan read.
      const test::Buffer copy(done.borrowed().begin(), done.borrowed().end());
      auto* hold = std::bit_cast<void*>(done.handle);
      run_.endpoint(node).take_back(0, {&hold, 1});
    } else if (done.kind == Kind::claim && done.status == Status::ok && !closing_) {
      start(node, {.kind = Kind::receive, .claim = done.claim()}, false, input_.ConsumeBool());
    }
  });
}

void Application::handle(std::size_t node, const messaging::Notice& arrival) {
  const Completion& about = arrival.completion;
  const bool has_room = !closing_ && driver_.pending(true) < kMostPending;
  if (about.claim() != kNoClaim && has_room && input_.ConsumeBool()) {
    start(node, {.kind = Kind::receive, .claim = about.claim()}, false, true);
  } else if (about.claim() != kNoClaim) {
    run_.endpoint(node).act({Action::Kind::decline, about.handle});
    return;
  } else if (arrival.arrival.type != wire::RecordType::put) {
    const std::byte* bytes = arrival.arrival.bytes;
    const test::Buffer copy(bytes, bytes + arrival.arrival.header_size + about.length);
  }
  if (arrival.arrival.type == wire::RecordType::call && has_room) {
    const Command reply{.kind = Kind::reply,
                        .peer = about.peer,
                        .subject = arrival.arrival.ticket,
                        .detail = about.value};
    start(node, reply, true, false);
  }
}

void Application::start_send(std::size_t node, Peer peer) {
  const Kind kind =
      input_.PickValueInArray({Kind::send, Kind::active_message, Kind::call, Kind::stream_send,
                               Kind::put, Kind::get, Kind::atomic});
  Command command{.kind = kind, .peer = peer};
  const wire::AtomicHeader atomic{
      .op = static_cast<std::uint8_t>(input_.up_to(5)), .bytes = 8, .fetch = 1};
  if (kind >= Kind::put) {
    command.flags = wire::kWantsResult;
    command.subject = static_cast<std::uint64_t>(keys[input_.up_to(keys.size() - 1)]);
    command.detail = input_.size();
    command.header = kind == Kind::atomic ? mem::bytes_of(atomic) : mem::Bytes{};
  } else if (kind != Kind::stream_send) {
    command.flags = kind != Kind::call && input_.ConsumeBool() ? wire::kWantsResult : 0;
    command.subject = input_.up_to(2);
  }
  start(node, command, kind < Kind::get, kind == Kind::call || kind == Kind::get);
}

void Application::start_other(std::size_t node, Peer peer) {
  const Kind kind = input_.PickValueInArray(
      {Kind::receive, Kind::receive, Kind::receive, Kind::claim, Kind::probe, Kind::flush,
       Kind::stream_receive, Kind::stream_borrow, Kind::stream_close, Kind::close});
  Command command{.kind = kind, .peer = peer};
  if (kind == Kind::receive || kind == Kind::claim || kind == Kind::probe) {
    command.subject = input_.up_to(2);
    command.detail = input_.PickValueInArray<Tag>({kExactTag, ~Tag{3}});
  } else if (kind != Kind::flush && kind != Kind::stream_close) {
    // A stream's wait for all and element size, or a close's mode.
    command.subject = input_.up_to(1);
    command.detail = 1;
  }
  const bool receives = kind == Kind::receive || kind == Kind::stream_receive;
  if (kind == Kind::stream_receive) {
    driver_.start(node, command, {}, driver_.memory(test::Buffer(1 + input_.size())),
                  [](const Completion&) {});
  } else {
    start(node, command, false, receives);
  }
}

void Application::act(std::size_t node) {
  const Peer peer = run_.connect(node, 1 - node);
  if (peer != kAnyPeer && driver_.pending(true) < kMostPending) {
    input_.ConsumeBool() ? start_send(node, peer) : start_other(node, peer);
  }
}

void Application::wait() {
  run_.play_for(input_.PickValueInArray<Duration>({1us, 6us, 12us, 30us, 30us, 200us, 1ms, 20ms}));
}

void Application::finish() {
  run_.world.network.tap = {};
  closing_ = true;
  // A peer that holds credit may keep it until it is given up.
  for (std::size_t node = 0; node < 2; ++node) {
    if (const Peer peer = run_.connect(node, 1 - node); peer != kAnyPeer) {
      const auto force = static_cast<std::uint64_t>(CloseMode::force);
      start(node, {.kind = Kind::close, .peer = peer, .subject = force}, false, false);
    }
  }
  const test::Buffer message = test::pattern(50'000, 1);
  test::Buffer arrived(message.size());
  const Send send{run_.connect(2, 1), kBystandersTag, message};
  const Receive receive{run_.connect(1, 2), kBystandersTag, kExactTag, arrived};
  run_.endpoint(2).send({&send, 1});
  run_.endpoint(1).receive({&receive, 1});
  std::vector<Completion>& received = run_.nodes[1]->completions;
  run_.play([&] { return !received.empty(); }, "the bystander was shut out");
  sim::check(received[0].status == Status::ok && arrived == message, "the bystander was harmed");

  for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
    start(node, {.kind = Kind::close, .subject = static_cast<std::uint64_t>(CloseMode::force)},
          false, false);
  }
  run_.play([&] { return driver_.pending(true) == 0; }, "an operation never completed");
  for (sim::Node* node : run_.nodes) {
    node->completions.clear();
  }
  run_.check_nothing_is_left();
  sim::check(regions_[1] == test::Buffer(kRegionBytes) && regions_[3] == regions_[1],
             "a read-only region was written");
}

}  // namespace tern::fuzz
