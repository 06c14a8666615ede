#include "lcore/engine.hpp"

#include <bit>
#include <utility>

#include "pmd_glue/faulty_queue.hpp"

namespace tern::lcore {
namespace {

std::size_t timers_for(const transport::Options& options) {
  return options.settings.max_peers + options.settings.max_operations;
}

}  // namespace

Engine::Engine(link::Link& link)
    : link_(link),
      quick_polls_(link.shape().quick_polls),
      batch_(link.pool(), link.shape().burst, link.shape().header_bytes),
      scheduler_(batch_),
      allowance_{link.pool().get()->size / 4} {}

std::unique_ptr<Engine> Engine::open(link::Link& link, const Faults& faults) {
  std::unique_ptr<Engine> engine(new Engine(link));
  std::unique_ptr<link::Queue> queue = link.open_queue(engine->link_counters_);
  if (!queue) {
    return nullptr;
  }
  engine->queue_ = link::inject_faults(std::move(queue), link, faults, engine->link_counters_);
  return engine;
}

messaging::Endpoint& Engine::add_endpoint(transport::Options options, transport::Random& random) {
  options.link = link_.shape().traits;
  options.port = queue_->bind(options.port);
  try {
    auto endpoint = std::make_unique<messaging::Endpoint>(options, scheduler_, random, allowance_);
    scheduler_.reserve(std::bit_ceil(most_timers_ + timers_for(options)));
    most_timers_ += timers_for(options);
    return *(endpoints_[options.port] = std::move(endpoint));
  } catch (...) {
    queue_->unbind(options.port);
    throw;
  }
}

void Engine::remove_endpoint(const messaging::Endpoint& endpoint) {
  // Its last frames need its port.
  transmit();
  const std::uint16_t port = endpoint.options().port;
  most_timers_ -= timers_for(endpoint.options());
  recent_ = nullptr;
  endpoints_.erase(port);
  queue_->unbind(port);
}

bool Engine::transmit_burst() {
  if (scheduler_.has_ready()) {
    scheduler_.transmit();
  }
  if (batch_.empty()) {
    return false;
  }
  const std::size_t taken = queue_->transmit(batch_.frames(), scheduler_.now());
  batch_.remove_first(taken);
  // Only where nanoseconds count: a link with many queues cannot spare each an mbuf.
  if (quick_polls_ > 1) {
    batch_.prepare();
  }
  return taken != 0;
}

bool Engine::receive(unsigned tries) {
  std::span<const Incoming> datagrams;
  for (; datagrams.empty() && tries != 0; --tries) {
    datagrams = queue_->receive(scheduler_.now());
  }
  for (const Incoming& datagram : datagrams) {
    if (messaging::Endpoint* endpoint = endpoint_at(datagram.to_port)) [[likely]] {
      endpoint->handle(datagram);
    } else {
      ++link_counters_.link_dropped_no_worker;
    }
  }
  return !datagrams.empty();
}

messaging::Endpoint* Engine::endpoint_at(std::uint16_t port) {
  if (recent_ == nullptr || recent_->options().port != port) [[unlikely]] {
    const auto found = endpoints_.find(port);
    recent_ = found != endpoints_.end() ? found->second.get() : nullptr;
  }
  return recent_;
}

Counters Engine::counters(const messaging::Endpoint& endpoint) const {
  Counters sum = endpoint.counters();
  for (const CounterField& field : counter_fields()) {
    sum.*field.value += link_counters_.*field.value;
  }
  sum.mbufs_in_use = link_.pool().in_use() - (batch_.is_prepared() ? 1 : 0);
  return sum;
}

}  // namespace tern::lcore
