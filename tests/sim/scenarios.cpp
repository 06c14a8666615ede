#include "sim/scenarios.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace tern::sim {
namespace {

constexpr std::size_t kRack = 32;
constexpr Duration kLongestRun = 30s;
constexpr double kFragmentBytes = 1412;

double share(double bits, Duration time, double gbit_per_s) {
  return bits / static_cast<double>(time.count()) / gbit_per_s;
}

double share_dropped(Flows& flows) {
  const Fabric::Totals& totals = flows.fabric().totals();
  return static_cast<double>(totals.dropped) / static_cast<double>(totals.entered);
}

void require(bool holds, const char* failure) {
  if (!holds) {
    throw std::runtime_error(failure);
  }
}

Fabric::Shape with_ecn(Fabric::Shape shape, bool ecn) {
  shape.mark_bytes = ecn ? shape.mark_bytes : SIZE_MAX;
  return shape;
}

Series share_over_time(Flows& flows, Duration duration, int steps, double gbit_per_s) {
  Series series;
  for (int step = 0; step < steps; ++step) {
    const double before = flows.bits_received();
    flows.run(duration / steps);
    series.push_back(
        {flows.world.now(), share(flows.bits_received() - before, duration / steps, gbit_per_s)});
  }
  return series;
}

double jain_index(const std::vector<double>& values) {
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  return sum * sum / static_cast<double>(values.size()) / squares;
}

// Every 64th is pulled, and the others are eager.
std::size_t size_between(std::size_t from, std::size_t to) {
  return (from + to) % 64 == 0 ? 40'000 : 8 + ((from * 31 + to) % 200);
}

}  // namespace

OneFlow::Result OneFlow::run() const {
  const Fabric::Shape shape;
  Flows flows(shape, {}, seed);
  Conditions& conditions = flows.world.network.conditions;
  conditions.loss = loss;
  conditions.reorder = reorder;
  conditions.jitter = 2 * shape.delay;
  // A lost hello costs a millisecond, which would drown what loss does to the flow.
  flows.add({.from = 0, .to = 1, .messages = 1, .bytes = 0});
  require(flows.run(kLongestRun), "the handshake did not finish");
  const Time start = flows.world.now();
  flows.add({.from = 0, .to = 1, .messages = messages});
  require(flows.run(kLongestRun), "the flow did not finish");
  return {share(flows.bits_received(), flows.world.now() - start, shape.gbit_per_s),
          static_cast<double>(flows.counters().dropped_duplicate) /
              (flows.bits_received() / 8 / kFragmentBytes)};
}

// The receiver has the first leaf to itself, and the caller comes after the senders.
Incast::Result Incast::run() const {
  const Fabric::Shape shape =
      with_ecn({.leaves = 2 + (senders / kRack), .hosts_per_leaf = kRack}, ecn);
  Flows flows(shape, {}, seed);
  for (std::size_t sender = 0; sender < senders; ++sender) {
    flows.add({.from = kRack + sender,
               .to = 0,
               .messages = messages,
               .bytes = bytes,
               .service = service});
  }
  flows.add({.from = kRack + senders,
             .to = 0,
             .bytes = 32,
             .window = 1,
             .service = Flows::Service::call});
  Series queue;
  // A step costs a turn of every host.
  for (const Duration step = 200ns * static_cast<int>(senders + 64); !flows.run(step);) {
    require(flows.world.now() < kLongestRun, "the incast did not finish");
    queue.push_back(
        {flows.world.now(), flows.fabric().port_to_host(0).bytes_waiting(flows.world.now())});
  }
  std::vector<double> rates;
  for (const Flows::Flow& flow : std::span(flows.all()).first(senders)) {
    rates.push_back(1 / static_cast<double>(flow.finished_at.count()));
  }
  std::vector<Duration> calls = flows.call_times();
  require(!calls.empty(), "no call got through");
  std::ranges::sort(calls);
  return {share(flows.bits_received(), flows.world.now(), shape.gbit_per_s), share_dropped(flows),
          jain_index(rates), calls[calls.size() * 99 / 100], std::move(queue)};
}

Permutation::Result Permutation::run() const {
  const Fabric::Shape shape = with_ecn({.hosts_per_leaf = 8}, ecn);
  Flows flows(shape, {}, seed);
  flows.fabric().set_spine_rate(0, slow_share * shape.gbit_per_s);
  for (std::size_t host = 0; host < shape.hosts_per_leaf; ++host) {
    flows.add({.from = host, .to = shape.hosts_per_leaf + host});
  }
  const double capacity = shape.gbit_per_s * (static_cast<double>(shape.spines) - 1 + slow_share);
  Series series = share_over_time(flows, duration, static_cast<int>(duration / 1ms), capacity);
  return {share(flows.bits_received(), duration, capacity), std::move(series)};
}

LongPath::Result LongPath::run() const {
  const Fabric::Shape shape{.gbit_per_s = 10, .delay = 5ms};
  Flows flows(shape, {.flight_frames = 12U << 10U, .window_frames = 32U << 10U}, 1);
  flows.world.network.conditions.gbit_per_s = sender_gbit_per_s;
  // Enough for the round trip of the pull as well as that of the data.
  flows.add({.from = 0, .to = 1, .window = 64});
  Series series =
      share_over_time(flows, duration, static_cast<int>(duration / 50ms), shape.gbit_per_s);
  return {share(flows.bits_received(), duration, shape.gbit_per_s), share_dropped(flows),
          std::move(series)};
}

AllToAll::Result AllToAll::run() const {
  Flows flows({.leaves = endpoints / kRack, .hosts_per_leaf = kRack}, {}, 1);
  World& world = flows.world;
  world.network.conditions.loss = loss;
  const test::Buffer content = test::pattern(size_between(0, 0) + endpoints, 1);
  const auto message = [&](std::size_t from, std::size_t to) {
    return std::span(content).subspan(from, size_between(from, to));
  };
  std::vector<test::Buffer> received(endpoints * endpoints);
  for (std::size_t at = 0; at < endpoints; ++at) {
    for (std::size_t step = 1; step < endpoints; ++step) {
      const std::size_t other = (at + step) % endpoints;
      messaging::Endpoint& endpoint = *world.node(at).endpoint;
      test::Buffer& buffer = received[(at * endpoints) + other];
      buffer.resize(size_between(other, at));
      endpoint.receive(std::array{Receive{kAnyPeer, other, kExactTag, buffer}});
      endpoint.send(std::array{
          Send{endpoint.connect(world.node(other).address()).peer, at, message(at, other)}});
    }
  }
  const std::uint64_t messages = endpoints * (endpoints - 1);
  std::uint64_t left = 2 * messages;
  const auto program = [&](std::size_t at) {
    for (const Completion& done : std::exchange(world.node(at).completions, {})) {
      require(done.status == Status::ok, "an operation failed");
      require(done.kind != OperationKind::receive ||
                  std::ranges::equal(received[(at * endpoints) + done.tag], message(done.tag, at)),
              "a message was wrong");
      --left;
    }
  };
  require(world.run_programs(
              program, [&] { return left == 0; }, kLongestRun),
          "an operation never completed");
  const Duration took = world.now();
  for (left = 0; left < endpoints; ++left) {
    world.node(left).engine->set_time(world.now());
    world.node(left).endpoint->start({.kind = OperationKind::close}, nullptr);
  }
  require(world.run_programs(
              program, [&] { return left == 0; }, kLongestRun),
          "a close never completed");
  world.run_programs(program, [] { return false; }, 1ms);
  std::size_t buffers_out = World::mbufs_in_use();
  for (std::size_t at = 0; at < endpoints; ++at) {
    buffers_out += world.node(at).endpoint->objects_in_use();
  }
  return {took, messages, flows.counters().retransmits, buffers_out};
}

}  // namespace tern::sim
