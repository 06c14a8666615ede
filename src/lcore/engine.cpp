#include "lcore/engine.hpp"

#include <bit>
#include <chrono>
#include <utility>

namespace tern::lcore {
namespace {

constexpr Duration kPushInterval = std::chrono::microseconds(20);
constexpr int kTriesForAFreePort = 1000;
constexpr std::uint8_t kFramesForASystemCall = 8;

std::size_t timers_for(const transport::Options& options) {
  return options.settings.max_peers + options.settings.max_operations + 2;
}

unsigned most_of(std::span<link::Link* const> links, unsigned link::Link::Shape::* field) {
  const auto value = [&](const link::Link* link) { return link->shape().*field; };
  return value(std::ranges::max(links, {}, value));
}

transport::Rail describe(const link::Link::Shape& shape, link::Queue& queue,
                         std::size_t source_ports) {
  transport::Rail rail{shape.address, shape.carrier};
  if (source_ports == 0 && shape.subnet_bits != 0) {
    rail.subnet_bits = shape.subnet_bits;
    source_ports = kMaxSourcePorts;
  }
  while (rail.spare_count + 1U < source_ports) {
    const std::uint16_t port = queue.open_source_port();
    if (port == 0) {
      break;
    }
    rail.spare_ports.at(rail.spare_count++) = port;
  }
  return rail;
}

template <class Rail>
std::vector<std::unique_ptr<Rail>> open_others(std::span<link::Link* const> links) {
  std::vector<std::unique_ptr<Rail>> rails;
  for (link::Link* link : links.subspan(1)) {
    rails.push_back(std::make_unique<Rail>(*link));
  }
  return rails;
}

}  // namespace

Engine::Rail::Rail(link::Link& of_link)
    : link(of_link),
      queue(link.open_queue(counters)),
      absence(link.shape().traits.queue_target),
      batch(queue->pool(), link.shape().burst, link.shape().header_bytes, link.mapped) {}

Engine::Engine(std::span<link::Link* const> links, const Faults& faults, std::size_t source_ports)
    : quick_polls_(links.size() == 1 ? links[0]->shape().quick_polls : 1),
      first_(*links[0]),
      others_(open_others<Rail>(links)),
      attachments_(smallest_pool() / 8 / most_of(links, &link::Link::Shape::pool_sharers)),
      scheduler_(attachments_),
      allowance_{smallest_pool() / 4 / most_of(links, &link::Link::Shape::pool_holders)},
      traits_(links[0]->shape().traits) {
  for (std::size_t index = 0; index < links.size(); ++index) {
    const link::Link::Shape shape = links[index]->shape();
    traits_ = {std::min(traits_.max_frame, shape.traits.max_frame),
               std::min(traits_.queue_frames, shape.traits.queue_frames),
               traits_.needs_single_frames || shape.traits.needs_single_frames,
               std::max(traits_.queue_target, shape.traits.queue_target)};
    scheduler_.add_rail(rail(index).batch);
    descriptions_.push_back(describe(shape, *rail(index).queue, source_ports));
  }
  if (traits_.queue_target == kKernelQueueTarget) {
    scheduler_.set_least_burst(kFramesForASystemCall);
  }
  set_faults(faults);
}

// Rails may share the application's pool.
std::vector<const mem::MbufPool*> Engine::pools() const {
  std::vector pools{&first_.queue->pool()};
  for (const std::unique_ptr<Rail>& other : others_) {
    if (!std::ranges::contains(pools, other->queue->pool().get(), &mem::MbufPool::get)) {
      pools.push_back(&other->queue->pool());
    }
  }
  return pools;
}

std::uint32_t Engine::smallest_pool() const {
  const auto size = [](const mem::MbufPool* pool) { return pool->get()->size; };
  return size(std::ranges::min(pools(), {}, size));
}

// A worker has the same port on every rail.
std::uint16_t Engine::bind(std::uint16_t port) {
  for (int tries = 1;; ++tries) {
    const std::uint16_t bound = first_.queue->bind(port);
    std::size_t count = 1;
    try {
      for (; count < rails(); ++count) {
        rail(count).queue->bind(bound);
      }
      return bound;
    } catch (const Error&) {
      unbind(bound, count);
      if (port != 0 || tries == kTriesForAFreePort) {
        throw;
      }
    }
  }
}

void Engine::unbind(std::uint16_t port, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    rail(index).queue->unbind(port);
  }
}

messaging::Endpoint& Engine::add_endpoint(transport::Options options, transport::Random& random) {
  options.link = traits_;
  if (options.settings.queue_target != Duration{0}) {
    options.link.queue_target = options.settings.queue_target;
  }
  if (options.keys != nullptr) {
    options.link.max_frame -= wire::kSealingCost;
    if (options.link.max_frame < wire::kSmallestMaxFrame) {
      throw Error(Status::invalid_argument, "a secret needs an MTU of 1040 or more");
    }
    if (!descriptions_.front().address.is_host()) {
      throw Error(Status::invalid_argument,
                  "a secret needs a link on one of this host's addresses, not on all of them");
    }
  }
  options.rails = descriptions_;
  options.port = bind(options.port);
  try {
    auto endpoint = std::make_unique<messaging::Endpoint>(options, scheduler_, random, allowance_);
    scheduler_.reserve(std::bit_ceil(most_timers_ + timers_for(options)));
    most_timers_ += timers_for(options);
    by_port_[options.port] = (endpoints_[options.port] = std::move(endpoint)).get();
    return *by_port_[options.port];
  } catch (...) {
    unbind(options.port, rails());
    throw;
  }
}

void Engine::remove_endpoint(const messaging::Endpoint& endpoint) {
  // Its last frames need its port.
  transmit();
  const std::uint16_t port = endpoint.options().port;
  most_timers_ -= timers_for(endpoint.options());
  by_port_[port] = nullptr;
  endpoints_.erase(port);
  unbind(port, rails());
}

inline bool Engine::transmit_on(Rail& rail) {
  if (rail.batch.empty()) {
    return false;
  }
  const std::size_t taken = rail.queue->transmit(rail.batch.frames(), scheduler_.now());
  rail.batch.remove_first(taken);
  rail.frames_out += taken;
  // Only where nanoseconds count: a link with many queues cannot spare each an mbuf.
  if (quick_polls_ > 1) {
    rail.batch.prepare();
  }
  return taken != 0;
}

bool Engine::transmit_burst() {
  if (scheduler_.has_ready()) {
    scheduler_.transmit();
  }
  bool sent = transmit_on(first_);
  for (const std::unique_ptr<Rail>& other : others_) {
    sent |= transmit_on(*other);
  }
  return sent;
}

inline bool Engine::receive_on(Rail& rail, unsigned tries) {
  std::span<const Incoming> datagrams;
  for (; datagrams.empty() && tries != 0; --tries) {
    datagrams = rail.queue->receive(scheduler_.now());
  }
  if (datagrams.empty()) {
    rail.absence.note_empty_poll(scheduler_.now());
    return false;
  }
  if (clock_ != nullptr) {
    set_time(clock_->now());
  }
  rail.frames_in += datagrams.size();
  scheduler_.set_absence(rail.absence.note_burst(scheduler_.now()));
  if (datagrams.size() > 1) {
    if (const messaging::Endpoint* first = by_port_[datagrams.front().to_port];
        first != nullptr && first->is_crowded()) [[unlikely]] {
      first->prefetch(datagrams);
    }
  }
  for (const Incoming& datagram : datagrams) {
    if (messaging::Endpoint* endpoint = by_port_[datagram.to_port]) [[likely]] {
      endpoint->handle(datagram);
    } else {
      ++rail.counters.link_dropped_no_worker;
    }
  }
  return true;
}

bool Engine::receive(unsigned tries) {
  if (others_.empty()) [[likely]] {
    return receive_on(first_, tries);
  }
  return receive_on_all();
}

[[gnu::noinline, gnu::flatten, gnu::hot]] bool Engine::receive_on_all() {
  bool received = false;
  for (std::size_t index = 0; index < rails(); ++index) {
    scheduler_.set_arrival_rail(static_cast<std::uint8_t>(index));
    received |= receive_on(rail(index), 1);
  }
  return received;
}

void Engine::skip_empty_polls(Time until) {
  for (std::size_t index = 0; index < rails(); ++index) {
    rail(index).absence.note_empty_poll(until);
  }
}

void Engine::recall_attachments() {
  for (const auto& [port, endpoint] : endpoints_) {
    endpoint->recall_attachments();
  }
}

[[gnu::noinline]] void Engine::push_links() {
  if (scheduler_.now() < next_push_) {
    return;
  }
  next_push_ = scheduler_.now() + kPushInterval;
  attachments_.collect();
  for (std::size_t index = 0; index < rails() && is_recalling(); ++index) {
    // A frame that the link has not even taken can simply be copied.
    for (Outgoing& waiting : rail(index).batch.frames()) {
      waiting.frame.flatten();
    }
    rail(index).queue->push_out(scheduler_.now());
    attachments_.collect();
  }
}

}  // namespace tern::lcore
