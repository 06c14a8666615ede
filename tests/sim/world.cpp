#include "sim/world.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace tern::sim {
namespace {

// How long a turn takes, and how long a blocked port is left alone.
constexpr Duration kTurn = 200ns;
constexpr Duration kCatchingUp = 10us;
constexpr Duration kRetryBlocked = 1ms;

template <class T>
void move_all(mem::FlatQueue<T>& from, std::vector<T>& to) {
  const std::size_t known = to.size();
  to.resize(known + from.size());
  from.take(std::span(to).subspan(known));
}

}  // namespace

transport::Options small_options() {
  return {.settings = {.max_peers = 8,
                       .max_operations = 4096,
                       .max_injects = 64,
                       .eager_budget = 4U << 20U,
                       .send_frames = 1024}};
}

const wire::RootKeys* keys_of_secret(bool other) {
  static const std::array secrets{Secret(test::pattern(32, 1)), Secret(test::pattern(32, 2))};
  return secrets[other ? 1 : 0].keys();
}

// Making a pool takes longer than most runs.
const mem::MbufPool& World::pool() {
  static const auto* const pool = new mem::MbufPool(kMbufs, wire::kLargestFrame, SOCKET_ID_ANY);
  return *pool;
}

World::World(std::uint64_t seed, const test::Buffer& script)
    : dice(seed, script), network(pool(), dice) {}

std::size_t World::mbufs_in_use() {
  return pool().in_use();
}

Node& World::add_node(const transport::Options& options, std::uint16_t max_frame,
                      std::size_t rails) {
  Node& node = nodes_.emplace_back(network.add_host(max_frame, rails));
  start(node, options);
  return node;
}

void World::kill(Node& node) {
  node.endpoint = nullptr;
  node.engine = nullptr;
}

void World::start(Node& node, transport::Options options) {
  options.port = kDefaultPort;
  node.engine = std::make_unique<lcore::Engine>(
      std::vector<link::Link*>(node.links.begin(), node.links.end()), Faults{},
      options.settings.source_ports);
  node.engine->set_time(now_);
  node.endpoint = &node.engine->add_endpoint(options, dice);
}

Time World::next_event(const Node& node) const {
  if (node.endpoint == nullptr) {
    return kNever;
  }
  const transport::Scheduler& scheduler = node.engine->scheduler();
  Time next = scheduler.next_deadline();
  for (const SimLink* link : node.links) {
    next = std::min(next, link->next_arrival());
    if (scheduler.has_ready() || node.engine->has_frames_waiting() || node.engine->is_recalling()) {
      next = std::min({next, link->blocked_until, now_ + kRetryBlocked});
    }
  }
  if (node.endpoint->reports_ready() != 0 || scheduler.has_deferred()) {
    next = now_;
  }
  return std::max(next, node.stopped_until);
}

void World::turn(Node& node) const {
  if (now_ > node.stopped_until + kCatchingUp) {
    node.engine->skip_empty_polls(now_);
  }
  node.engine->turn(now_);
  for (SimLink* link : node.links) {
    link->finish_burst();
  }
  move_all(node.endpoint->completions(), node.completions);
  move_all(node.endpoint->notices(), node.notices);
}

bool World::run_until(const std::function<bool()>& done, Duration limit) {
  const Time end = now_ + limit;
  while (!done()) {
    if (now_ >= end) {
      return false;
    }
    Time next = end;
    for (const Node& node : nodes_) {
      next = std::min(next, next_event(node));
    }
    now_ = std::max(std::min(next, network.next_hop()), now_ + kTurn);
    while (network.next_hop() <= now_) {
      network.take_hop();
    }
    for (Node& node : nodes_) {
      if (next_event(node) <= now_) {
        turn(node);
      } else if (node.endpoint != nullptr) {
        node.engine->set_time(now_);
      }
    }
  }
  return true;
}

bool World::run_programs(const std::function<void(std::size_t node)>& program,
                         const std::function<bool()>& done, Duration limit) {
  std::set<std::pair<Time, std::size_t>> agenda;
  std::vector<Time> due(nodes_.size(), kNever);
  const auto wake = [&](std::size_t index, Time time) {
    time = std::max({time, now_ + kTurn, nodes_[index].stopped_until});
    if (time < due[index]) {
      agenda.erase({due[index], index});
      agenda.emplace(due[index] = time, index);
    }
  };
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    nodes_[index].link.on_arrival = [&wake, index](Time time) { wake(index, time); };
    nodes_[index].engine->set_time(now_);
    program(index);
    wake(index, now_);
  }
  const Time end = now_ + limit;
  while (!done() && now_ < end) {
    const Time next = agenda.empty() ? end : std::min(end, agenda.begin()->first);
    if (network.next_hop() <= next) {
      network.take_hop();
    } else if (now_ = next; next < end) {
      const std::size_t index = agenda.extract(agenda.begin()).value().second;
      due[index] = kNever;
      if (now_ >= nodes_[index].stopped_until) {
        turn(nodes_[index]);
        program(index);
      }
      wake(index, next_event(nodes_[index]));
    }
  }
  for (const Node& node : nodes_) {
    node.link.on_arrival = {};
  }
  return done();
}

void World::run_for(Duration duration) {
  run_until([] { return false; }, duration);
}

}  // namespace tern::sim
