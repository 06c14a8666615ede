#include "sim/run.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tern::sim {
namespace {

// Far longer than any healed network needs, and shorter than the peer timeout.
constexpr Duration kPatience = 8s;

}  // namespace

Run::Run(const Calm& calm) : world(1), dice(world.dice), disrupted(true), has_liar(true) {
  transport::Options options = small_options();
  options.keys = calm.has_secret ? keys_of_secret() : nullptr;
  options.epoch_bits = 5;
  while (nodes.size() < 3) {
    nodes.push_back(&world.add_node(options, 1472, calm.rails));
  }
}

Run::Run(std::uint64_t seed, const test::Buffer& script) : world(seed, script), dice(world.dice) {
  choose_network();
  has_secret_ = dice.chance(0.25);
  setting += has_secret_ ? ", encrypted" : "";
  choose_rails();
  choose_nodes();
  choose_pauses();
}

void Run::choose_network() {
  const auto sometimes_up_to = [&](double most) {
    return dice.chance(0.7) ? most * dice.fraction() : 0;
  };
  Conditions& net = world.network.conditions;
  net.loss = sometimes_up_to(0.3);
  net.duplicate = sometimes_up_to(0.3);
  net.corrupt = sometimes_up_to(0.1);
  net.reorder = sometimes_up_to(0.5);
  net.delay = dice.one_of<Duration>({200ns, 5us, 100us, 2ms});
  net.jitter = dice.one_of<Duration>({1us, 30us, 3ms});
  net.gbit_per_s = dice.one_of({0.1, 1.0, 10.0, 100.0});
  net.queue_frames = dice.one_of<std::size_t>({4, 16, 128, 1024});
  net.accepts = dice.one_of<std::size_t>({1, 7, SIZE_MAX, SIZE_MAX});
  net.pad_to = dice.one_of<std::size_t>({0, 100});
  span = dice.one_of<Duration>({0ns, 100us, 20ms});
  heals_at_ = dice.up_to(1s);
  disrupted = dice.chance(0.25);
  setting = fmt::format(
      "loss {:.3f}, dup {:.3f}, corrupt {:.3f}, reorder {:.3f} by {} ns, delay {} ns, {} Gb/s, "
      "queue {}, heals at {} ns{}",
      net.loss, net.duplicate, net.corrupt, net.reorder, net.jitter.count(), net.delay.count(),
      net.gbit_per_s, net.queue_frames, heals_at_.count(), disrupted ? ", disrupted" : "");
}

// The first rail works until connections have had time to learn of the others, and again once the
// network has healed.
void Run::choose_rails() {
  most_rails_ = dice.one_of<std::size_t>({1, 1, 2, kMaxRails});
  for (RailConditions& rail : std::span(world.network.rails).first(most_rails_)) {
    rail.share_of_rate = dice.one_of({1.0, 1.0, 0.5, 0.1});
    rail.extra_delay = dice.one_of<Duration>({0ns, 0ns, 50us});
    if (most_rails_ > 1 && dice.chance(0.5)) {
      after(dice.up_to(2 * span), [this, &rail] { rail.cut = world.now() < heals_at_; });
    }
    if (dice.chance(0.2)) {
      const std::size_t largest = dice.between(wire::kSmallestMaxFrame, 2000) + sealing_cost();
      after(dice.up_to(span), [&rail, largest] { rail.largest_frame = largest; });
      setting += fmt::format(", a hop of {} bytes", largest);
    }
  }
  setting += fmt::format(", up to {} rails", most_rails_);
}

void Run::choose_nodes() {
  const auto epoch_bits = dice.one_of<unsigned>({3, 7, transport::Options{}.epoch_bits});
  for (std::uint64_t count = dice.between(2, 4); count > 0; --count) {
    transport::Options options = small_options();
    Settings& settings = options.settings;
    settings.eager_limit = dice.one_of<std::uint64_t>({0, 1000, 8192, 32768, 32768});
    settings.eager_budget = dice.one_of<std::uint64_t>({64U << 10U, 256U << 10U, 4U << 20U});
    settings.flight_frames = dice.one_of<std::uint64_t>({2, 16, 256, 256});
    settings.window_frames = dice.one_of<std::uint64_t>({64, 4096});
    settings.send_frames = dice.one_of<std::uint64_t>({64, 1024});
    settings.max_injects = 1024;
    if (dice.chance(0.3)) {
      options.first_number = UINT32_MAX - dice.between(0, 100);
    }
    settings.source_ports = dice.one_of<std::uint64_t>({0, 0, 0, 1, 1, 3});
    options.keys = has_secret_ ? keys_of_secret() : nullptr;
    options.epoch_bits = epoch_bits;
    const auto max_frame =
        static_cast<std::uint16_t>(dice.one_of({1000, 1472, 1472, 8972}) + sealing_cost());
    nodes.push_back(&world.add_node(options, max_frame, dice.between(1, most_rails_)));
    for (SimLink* link : nodes.back()->links) {
      if (dice.chance(0.3)) {
        link->map_all_memory();
        link->frees_after = dice.one_of<std::size_t>({0, 32});
      }
    }
  }
}

void Run::choose_pauses() {
  for (std::uint64_t left = dice.between(0, 6); left > 0; --left) {
    const Duration pause = dice.up_to(10ms);
    Node* paused = nodes[any_node()];
    after(dice.up_to(2 * span),
          [this, paused, pause] { paused->stopped_until = world.now() + pause; });
  }
}

std::size_t Run::choose_size(std::size_t largest) {
  const auto edge = dice.one_of<std::size_t>({4, 40, 512, 948, 1420, 8192, 32768});
  return std::min(largest, dice.chance(0.5) ? edge + dice.between(0, 8) - 4
                                            : dice.between(0, dice.one_of({64UL, largest})));
}

Peer Run::connect(std::size_t from, std::size_t to) {
  const auto [status, peer] = endpoint(from).connect(nodes[to]->address());
  check(status == Status::ok || status == Status::try_again, "connect failed");
  return peer;
}

std::size_t Run::node_of(std::size_t at, Peer peer) {
  return endpoint(at).peer_table().address(transport::slot_of(peer)).ip.back() - 1U;
}

void Run::play(const std::function<bool()>& done, const char* failure) {
  for (;;) {
    const Time next = actions_.empty() ? kNever : actions_.begin()->first;
    const bool interrupted = world.run_until(
        [&] {
          if (world.now() >= heals_at_) {
            world.network.heal();
          }
          collect();
          return actions_.empty() ? done() : actions_.begin()->first < next;
        },
        actions_.empty() ? kPatience : next - world.now());
    if (actions_.empty()) {
      check(interrupted, failure);
      return;
    }
    if (actions_.begin()->first <= world.now()) {
      actions_.extract(actions_.begin()).mapped()();
    }
  }
}

void Run::play_for(Duration duration) {
  after(duration, [] {});
  play([] { return true; }, "");
}

void Run::check_nothing_is_left() {
  world.run_for(1s);
  for (const Node* node : nodes) {
    for (SimLink* link : node->links) {
      link->free_sent();
    }
    check(node->completions.empty() && node->notices.empty(), "a completion after the close");
    check(node->endpoint->objects_in_use() == 0, "a pooled object never returned");
    check(has_liar || node->counters().dropped_out_of_window == 0, "a sender overran the window");
  }
  check(World::mbufs_in_use() == 0, "an mbuf never returned");
}

}  // namespace tern::sim
