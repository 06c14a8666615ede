#include <vector>

#include <tern/context.hpp>

#include "lcore/site.hpp"

namespace tern {
namespace {

std::vector<mem::Bytes> runs_of(rte_mempool* pool) {
  if (pool == nullptr) {
    throw Error(Status::invalid_argument, "the pool is null");
  }
  const std::vector<std::span<std::byte>> runs = mem::memory_of(pool);
  return {runs.begin(), runs.end()};
}

}  // namespace

Context::Context(const Config& config) : site_(std::make_shared<lcore::Site>(config)) {}

Mode Context::mode() const noexcept {
  return site_->mode();
}

const Settings& Context::settings() const noexcept {
  return site_->settings();
}

void Context::set(std::string_view key, std::string_view value) {
  site_->set(key, value);
}

void Context::register_memory(std::span<const std::byte> memory) {
  site_->register_memory({&memory, 1});
}

void Context::register_pool(rte_mempool* pool) {
  site_->register_memory(runs_of(pool));
}

void Context::deregister_memory(std::span<const std::byte> memory) {
  site_->deregister_memory({&memory, 1});
}

void Context::deregister_pool(rte_mempool* pool) {
  site_->deregister_memory(runs_of(pool));
}

std::size_t Context::feed(std::span<rte_mbuf*> burst, std::size_t rail) noexcept {
  return rail < site_->links().size() ? site_->links()[rail]->feed(burst) : burst.size();
}

std::size_t Context::drain(std::span<rte_mbuf*> room, std::size_t rail) noexcept {
  return rail < site_->links().size() ? site_->links()[rail]->drain(room) : 0;
}

}  // namespace tern
