#include "sim/random_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "sim/ledger.hpp"
#include "sim/world.hpp"

namespace tern::sim {
namespace {

// Far longer than any healed network needs, and shorter than the peer timeout.
constexpr Duration kPatience = 8s;

class RandomRun {
 public:
  explicit RandomRun(std::uint64_t seed) : world_(seed), dice_(world_.dice) {}

  Outcome run(const std::function<bool(Packet&)>& tap) {
    world_.network.tap = tap;
    choose_network();
    choose_nodes();
    choose_traffic();
    try {
      play();
      finish();
    } catch (const CheckFailed& failed) {
      outcome_.failure = failed.what();
    }
    for (const Node* node : nodes_) {
      const Counters counters = node->counters();
      for (const CounterField& field : counter_fields()) {
        outcome_.counters.*field.value += counters.*field.value;
      }
    }
    outcome_.duration = world_.now();
    return outcome_;
  }

 private:
  enum class Style : std::uint8_t { any_message, by_source, by_tag, by_both, by_masked_tag };

  double sometimes_up_to(double most) { return dice_.chance(0.7) ? most * dice_.fraction() : 0; }

  void choose_network() {
    Conditions& net = world_.network.conditions;
    net.loss = sometimes_up_to(0.3);
    net.duplicate = sometimes_up_to(0.3);
    net.corrupt = sometimes_up_to(0.1);
    net.reorder = sometimes_up_to(0.5);
    net.delay = dice_.one_of<Duration>({200ns, 5us, 100us, 2ms});
    net.jitter = dice_.one_of<Duration>({1us, 30us, 3ms});
    net.gbit_per_s = dice_.one_of({0.1, 1.0, 10.0, 100.0});
    net.queue_frames = dice_.one_of<std::size_t>({4, 16, 128, 1024});
    net.accepts = dice_.one_of<std::size_t>({1, 7, SIZE_MAX, SIZE_MAX});
    net.pad_to = dice_.one_of<std::size_t>({0, 100});
    span_ = dice_.one_of<Duration>({0ns, 100us, 20ms});
    heals_at_ = dice_.up_to(1s);
    disrupted_ = dice_.chance(0.25);
    outcome_.setting = fmt::format(
        "loss {:.3f}, dup {:.3f}, corrupt {:.3f}, reorder {:.3f} by {} ns, delay {} ns, {} Gb/s, "
        "queue {}, heals at {} ns{}",
        net.loss, net.duplicate, net.corrupt, net.reorder, net.jitter.count(), net.delay.count(),
        net.gbit_per_s, net.queue_frames, heals_at_.count(), disrupted_ ? ", with closes" : "");
  }

  void choose_nodes() {
    for (std::uint64_t count = dice_.between(2, 4); count > 0; --count) {
      transport::Options options = small_options();
      Settings& settings = options.settings;
      settings.eager_limit = dice_.one_of<std::uint64_t>({0, 1000, 8192, 32768, 32768});
      settings.eager_budget = dice_.one_of<std::uint64_t>({64U << 10U, 256U << 10U, 4U << 20U});
      settings.flight_frames = dice_.one_of<std::uint64_t>({2, 16, 256, 256});
      settings.window_frames = dice_.one_of<std::uint64_t>({64, 4096});
      settings.send_frames = dice_.one_of<std::uint64_t>({64, 1024});
      settings.max_injects = 1024;
      if (dice_.chance(0.3)) {
        options.first_number = UINT32_MAX - dice_.between(0, 100);
      }
      nodes_.push_back(
          &world_.add_node(options, dice_.one_of<std::uint16_t>({1000, 1472, 1472, 8972})));
    }
  }

  std::size_t choose_size(std::size_t largest) {
    const auto edge = dice_.one_of<std::size_t>({4, 40, 512, 948, 1420, 8192, 32768});
    return std::min(largest, dice_.chance(0.5) ? edge + dice_.between(0, 8) - 4
                                               : dice_.between(0, dice_.one_of({64UL, largest})));
  }

  void choose_traffic() {
    const auto largest = dice_.one_of<std::size_t>({64, 3000, 40'000, 150'000});
    const std::size_t most_messages = largest <= 3000 ? 400 : 40;
    const Style style = disrupted_ ? Style::any_message : static_cast<Style>(dice_.between(0, 4));
    const Duration receives_from = dice_.one_of<Duration>({0ns, 0ns, 30ms});
    for (std::uint64_t left = dice_.between(1, most_messages); left > 0; --left) {
      const std::size_t from = any_node();
      const std::size_t to = any_node();
      const Tag tag = disrupted_ ? left : dice_.between(0, 3);
      const std::size_t size = choose_size(largest);
      const bool injected = size <= kMaxInject && dice_.chance(0.5);
      plan(dice_.up_to(span_), {OperationKind::send, from, to, tag, kExactTag, size, injected});

      Ledger::Entry receive{OperationKind::receive, to, {}, tag, kAnyTag, largest};
      if (style == Style::by_source || style == Style::by_both) {
        receive.other = from;
      }
      if (style >= Style::by_tag) {
        receive.mask = style == Style::by_masked_tag ? 1 : kExactTag;
      }
      receive.size = dice_.chance(0.1) ? dice_.one_of({0UL, choose_size(largest)}) : largest;
      plan(receives_from + dice_.up_to(span_), receive);
    }
    choose_interruptions();
  }

  void choose_interruptions() {
    for (std::uint64_t left = dice_.between(0, 6); left > 0; --left) {
      const std::optional<std::size_t> other =
          dice_.chance(0.5) ? std::optional(any_node()) : std::nullopt;
      plan(dice_.up_to(span_), {OperationKind::flush, any_node(), other});
      if (disrupted_) {
        plan(dice_.up_to(2 * span_), {OperationKind::close, any_node(), any_node()});
      }
      const Duration pause = dice_.up_to(10ms);
      Node* paused = nodes_[any_node()];
      actions_.emplace(dice_.up_to(2 * span_),
                       [this, paused, pause] { paused->stopped_until = world_.now() + pause; });
    }
  }

  std::size_t any_node() { return dice_.between(0, nodes_.size() - 1); }

  void plan(Time time, const Ledger::Entry& entry) {
    actions_.emplace(time, [this, entry] { post(entry); });
  }

  void post(const Ledger::Entry& planned) {
    messaging::Endpoint& endpoint = *nodes_[planned.node]->endpoint;
    Peer peer = kAnyPeer;
    if (planned.other) {
      const auto connected = endpoint.connect(nodes_[*planned.other]->address());
      if (connected.status == Status::try_again) {
        return;
      }
      check(connected.status == Status::ok, "connect failed");
      peer = connected.peer;
    }
    const std::uint64_t user = ledger_.add(planned);
    Ledger::Entry& entry = ledger_[user];
    const Send send{peer, entry.tag, entry.buffer, user};
    const Receive receive{peer, entry.tag, entry.mask, entry.buffer, user};
    if (entry.injected) {
      check(endpoint.inject({&send, 1}) == 1, "an inject was refused");
      entry.buffer = test::Buffer();
    } else if (entry.kind == OperationKind::send) {
      endpoint.send({&send, 1});
    } else if (entry.kind == OperationKind::receive) {
      endpoint.receive({&receive, 1});
    } else if (entry.kind == OperationKind::flush) {
      check(planned.other || endpoint.reserve_flush_of_all(), "a flush was refused");
      endpoint.flush(peer, user);
    } else {
      endpoint.close(peer, dice_.one_of({CloseMode::drain, CloseMode::force}), user);
    }
  }

  void collect() {
    if (world_.now() >= heals_at_) {
      world_.network.conditions.heal();
    }
    for (Node* node : nodes_) {
      for (const Completion& completion : std::exchange(node->completions, {})) {
        const bool names_peer = completion.peer != kAnyPeer;
        ledger_.complete(completion, names_peer
                                         ? node->endpoint->peer_table()
                                                   .address(transport::slot_of(completion.peer))
                                                   .ip.back() -
                                               1U
                                         : 0);
      }
    }
  }

  void wait_for(std::initializer_list<OperationKind> kinds, const char* failure) {
    const auto done = [&] {
      collect();
      return std::ranges::all_of(kinds, [&](auto kind) { return ledger_.pending(kind) == 0; });
    };
    check(world_.run_until(done, kPatience), failure);
  }

  void play() {
    for (const auto& [time, action] : actions_) {
      world_.run_until([this] { return collect(), false; }, time - world_.now());
      action();
    }
    wait_for({OperationKind::send, OperationKind::flush, OperationKind::close},
             "a send, flush or close never completed");
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      post({OperationKind::flush, node});
    }
    wait_for({OperationKind::flush}, "a flush never completed");
    if (!disrupted_) {
      wait_for({OperationKind::receive}, "a receive never completed");
    }
  }

  void finish() {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      nodes_[node]->endpoint->close(kAnyPeer, CloseMode::drain,
                                    ledger_.add({OperationKind::close, node}));
    }
    wait_for({OperationKind::close}, "a worker never closed");
    ledger_.audit(disrupted_);
    world_.run_for(1s);
    for (const Node* node : nodes_) {
      check(node->completions.empty(), "a completion after the close");
      check(node->endpoint->objects_in_use() == 0, "a pooled object never returned");
      check(node->counters().dropped_out_of_window == 0, "a sender overran the window");
    }
    check(World::mbufs_in_use() == 0, "an mbuf never returned");
  }

  // Before the world, whose endpoints point into its buffers.
  Ledger ledger_;
  World world_;
  Dice& dice_;
  std::vector<Node*> nodes_;
  std::multimap<Time, std::function<void()>> actions_;
  /// Operations are posted within this time.
  Duration span_{};
  Time heals_at_{};
  bool disrupted_ = false;
  Outcome outcome_;
};

}  // namespace

Outcome run_seed(std::uint64_t seed, const std::function<bool(Packet&)>& tap) {
  return RandomRun(seed).run(tap);
}

}  // namespace tern::sim
