// What an engine tells an operator, and takes from one.
#include "lcore/engine.hpp"
#include "pmd_glue/faulty_queue.hpp"

namespace tern::lcore {

Counters Engine::counters(const messaging::Endpoint& endpoint) const {
  Counters sum = endpoint.counters();
  for (std::size_t index = 0; index < rails(); ++index) {
    add_counters(sum, rail(index).counters);
  }
  for (const mem::MbufPool* pool : pools()) {
    sum.mbufs_in_use += pool->in_use();
  }
  sum.mbufs_in_use -= first_.batch.is_prepared() ? 1U : 0U;
  return sum;
}

void Engine::QueueReport::add(const QueueReport& other) {
  frames_in += other.frames_in;
  frames_out += other.frames_out;
  frames_waiting += other.frames_waiting;
  overruns += other.overruns;
  add_counters(counters, other.counters);
}

Engine::QueueReport Engine::report(std::size_t index) const {
  const Rail& of = rail(index);
  return {of.frames_in, of.frames_out, of.batch.size(), of.queue->overruns(), of.counters};
}

void Engine::count_mbufs(mem::Census& census) const {
  for (std::size_t index = 0; index < rails(); ++index) {
    rail(index).queue->count_mbufs(census);
    rail(index).batch.count_mbufs(census);
  }
  attachments_.count_mbufs(census);
  for (const auto& [port, endpoint] : endpoints_) {
    endpoint->count_mbufs(census, attachments_.in_use() != 0);
  }
}

void Engine::set_faults(Faults faults) {
  for (std::size_t index = 0; index < rails(); ++index) {
    Rail& each = rail(index);
    link::set_faults(each.queue, each.link, faults, each.counters);
    faults.seed = ~faults.seed * 3;
  }
}

void Engine::follow(const Settings& settings) {
  for (const auto& [port, endpoint] : endpoints_) {
    endpoint->follow(settings);
  }
}

}  // namespace tern::lcore
