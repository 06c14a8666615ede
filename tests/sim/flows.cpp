#include "sim/flows.hpp"

#include <array>
#include <stdexcept>
#include <utility>

namespace tern::sim {
namespace {

constexpr HandlerId kEcho = 1;
constexpr std::size_t kLongestMessage = std::size_t{1} << 20U;

}  // namespace

Flows::Flows(const Fabric::Shape& shape, const Settings& settings, std::uint64_t seed)
    : world(seed),
      hosts_(shape.leaves * shape.hosts_per_leaf),
      source_(test::pattern(kLongestMessage, seed)),
      sink_(kLongestMessage) {
  Fabric::Shape seeded = shape;
  seeded.hash_seed = seed;
  world.network.fabric.emplace(seeded);
  world.network.conditions = {
      .gbit_per_s = shape.gbit_per_s, .pushes_back = true, .overhead = Fabric::kOverhead};
  for (std::size_t host = 0; host < hosts_; ++host) {
    world.add_node({.settings = settings}).endpoint->set_handler_known(kEcho, true);
  }
}

Fabric& Flows::fabric() {
  return world.network.fabric.value();  // NOLINT(bugprone-unchecked-optional-access): set above.
}

void Flows::add(const Flow& flow) {
  const std::size_t index = flows_.size();
  Flow& added = flows_.emplace_back(flow);
  unfinished_ += flow.messages != UINT64_MAX ? 1 : 0;
  const bool is_get = flow.service == Service::get;
  Node& starter = world.node(is_get ? flow.to : flow.from);
  Node& other = world.node(is_get ? flow.from : flow.to);
  starter.engine->set_time(world.now());
  added.peer = starter.endpoint->connect(other.address()).peer;
  if (is_get) {
    added.key =
        other.endpoint->add_region(Target(std::span(source_)), {.read = true}).value_or(Key{});
  }
  for (std::uint64_t i = 0; i < std::min(flow.window, flow.messages); ++i) {
    post(index);
    if (flow.service == Service::tagged) {
      post_receive(index);
    }
  }
}

void Flows::post(std::size_t index) {
  Flow& flow = flows_[index];
  if (flow.posted == flow.messages) {
    return;
  }
  ++flow.posted;
  flow.posted_at = world.now();
  const auto data = std::span(std::as_const(source_)).first(flow.bytes);
  const Source source(data);
  const Target target = std::span(sink_).first(flow.bytes);
  if (flow.service == Service::tagged) {
    const Send message{flow.peer, index, data, index};
    world.node(flow.from).endpoint->send({&message, 1});
  } else if (flow.service == Service::get) {
    world.node(flow.to).endpoint->start({.kind = OperationKind::get,
                                         .flags = wire::kWantsResult,
                                         .peer = flow.peer,
                                         .subject = static_cast<std::uint64_t>(flow.key),
                                         .user = index,
                                         .target = &target},
                                        nullptr);
  } else {
    world.node(flow.from).endpoint->start({.kind = OperationKind::call,
                                           .peer = flow.peer,
                                           .subject = kEcho,
                                           .user = index,
                                           .source = &source,
                                           .target = &target},
                                          nullptr);
  }
}

void Flows::post_receive(std::size_t index) {
  const Receive wanted{kAnyPeer, index, kExactTag, sink_, index};
  world.node(flows_[index].to).endpoint->receive({&wanted, 1});
}

void Flows::note_received(std::size_t index) {
  Flow& flow = flows_[index];
  if (flow.service == Service::call) {
    call_times_.push_back(world.now() - flow.posted_at);
  }
  if (++flow.received == flow.messages) {
    flow.finished_at = world.now();
    --unfinished_;
  }
}

void Flows::program(std::size_t host) {
  Node& node = world.node(host);
  for (const Completion& done : std::exchange(node.completions, {})) {
    if (done.status != Status::ok || done.length != flows_.at(done.user).bytes) {
      throw std::runtime_error(node.endpoint->explain(done.status, done.peer));
    }
    if (done.kind != OperationKind::send) {
      note_received(done.user);
    }
    if (const Flow& flow = flows_[done.user]; done.kind != OperationKind::receive) {
      post(done.user);
    } else if (flow.received + flow.window <= flow.messages) {
      post_receive(done.user);
    }
  }
  for (const messaging::Notice& call : std::exchange(node.notices, {})) {
    const Source echo(mem::Bytes{call.arrival.bytes, call.completion.length});
    node.endpoint->start({.kind = OperationKind::reply,
                          .copied = true,
                          .peer = call.completion.peer,
                          .subject = call.arrival.ticket,
                          .detail = call.completion.value,
                          .source = &echo},
                         nullptr);
    node.endpoint->take_back(1, std::array{call.arrival.hold});
  }
}

bool Flows::run(Duration limit) {
  const bool has_end = unfinished_ != 0;
  return world.run_programs([this](std::size_t host) { program(host); },
                            [&] { return has_end && unfinished_ == 0; }, limit);
}

double Flows::bits_received() const {
  double bytes = 0;
  for (const Flow& flow : flows_) {
    bytes += flow.service != Service::call ? static_cast<double>(flow.received * flow.bytes) : 0;
  }
  return 8 * bytes;
}

Counters Flows::counters() {
  Counters total;
  for (std::size_t host = 0; host < hosts_; ++host) {
    const Counters one = world.node(host).endpoint->counters();
    for (const CounterField& field : counter_fields()) {
      total.*field.value += one.*field.value;
    }
  }
  return total;
}

}  // namespace tern::sim
