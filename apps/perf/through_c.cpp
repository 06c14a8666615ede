#include "perf/through_c.hpp"

#include <fmt/core.h>

#include <vector>

namespace tern::perf {
namespace {

void check(tern_status status) {
  if (status != TERN_OK) {
    throw Error(static_cast<Status>(status), tern_last_error());
  }
}

}  // namespace

Context::Context(const Config& config) : settings_(config.settings) {
  if (config.secret) {
    throw Error(Status::invalid_argument, "tern-perf-c takes no secret");
  }
  std::string faults;
  std::string settings;
  for (const Config::Entry& entry : config.describe()) {
    if (entry.key == "faults") {
      faults = entry.value;
    } else if (entry.key != "link" && !entry.value.empty()) {
      settings += fmt::format("{}{}={}", settings.empty() ? "" : ",", entry.key, entry.value);
    }
  }
  tern_config in_c{};
  in_c.link = config.link.c_str();
  in_c.faults = faults.c_str();
  in_c.settings = settings.c_str();
  tern_context* opened = nullptr;
  check(tern_context_open(&in_c, &opened));
  context_.reset(opened);
}

void Context::register_memory(std::span<const std::byte> memory) const {
  check(tern_context_register_memory(get(), memory.data(), memory.size()));
}

void Context::deregister_memory(std::span<const std::byte> memory) const {
  check(tern_context_deregister_memory(get(), memory.data(), memory.size()));
}

Worker::Worker(Context& context, std::uint16_t port) {
  tern_worker* opened = nullptr;
  check(tern_worker_open(context.get(), port, &opened));
  worker_.reset(opened);
}

Address Worker::address() const {
  std::array<char, TERN_ADDRESS_SIZE> text{};
  tern_address(get(), text.data());
  return Address::parse(text.data());
}

Peer Worker::connect(const Address& address) const {
  tern_peer peer = 0;
  check(tern_connect(get(), to_string(address).c_str(), &peer));
  return Peer{peer};
}

void Worker::set_handler(HandlerId id, Handler handler) {
  handler_ = handler;
  const auto run = [](void* context, tern_arrival* in_c) {
    // NOLINTNEXTLINE(misc-const-correctness): the handler may change it.
    Arrival arrival{
        .peer_context = in_c->peer_context,
        .data = {static_cast<const std::byte*>(in_c->data), in_c->claim == 0 ? in_c->length : 0},
        .length = in_c->length,
        .claim = Claim{in_c->claim},
        .caller = {Peer{in_c->caller.peer}, in_c->caller.ticket, in_c->caller.room}};
    const Handler& own = *static_cast<Handler*>(context);
    own.function(own.context, arrival);
  };
  check(tern_set_handler(get(), id, run, &handler_));
}

Key Worker::register_region(const Target& memory, Rights rights) const {
  const int bits = (rights.read ? TERN_READ : 0) | (rights.write ? TERN_WRITE : 0) |
                   (rights.atomic ? TERN_ATOMICS : 0);
  std::uint64_t key = 0;
  check(tern_register_region(get(), in_c(memory), static_cast<unsigned>(bits), &key));
  return Key{key};
}

std::string Worker::explain(Status status, Peer peer) const {
  std::array<char, 256> text{};
  tern_explain(get(), static_cast<tern_status>(status), word(peer), text.data(), text.size());
  return text.data();
}

Counters Worker::counters() const {
  std::vector<tern_counter> values(counter_fields().size());
  tern_counters(get(), values.data(), values.size());
  Counters counters;
  for (std::size_t i = 0; i < values.size(); ++i) {
    counters.*counter_fields()[i].value = values[i].value;
  }
  return counters;
}

}  // namespace tern::perf
