// The C calls whose C++ forms can throw, or deal in text.
#include <algorithm>
#include <ranges>
#include <string>

#include "lcore/c_api/convert.hpp"

using namespace tern;
using namespace tern::c_api;

namespace {

thread_local std::string last_error;

template <class Body>
tern_status guarded(Body body) noexcept {
  try {
    body();
    return TERN_OK;
  } catch (const std::exception& error) {
    last_error = error.what();
    const auto* ours = dynamic_cast<const Error*>(&error);
    return to_c(ours != nullptr ? ours->status() : Status::system_error);
  }
}

template <class T>
T& require(T* pointer, const char* name) {
  if (pointer == nullptr) {
    throw Error(Status::invalid_argument, std::string(name) + " is null");
  }
  return *pointer;
}

void copy_text(const std::string& text, char* out, std::size_t room) {
  if (room != 0) {
    out[text.copy(out, room - 1)] = '\0';
  }
}

Config read_config(const tern_config& from) {
  Config config;
  config.load(from.conf_file != nullptr ? from.conf_file : "");
  if (from.mode != TERN_MODE_AUTOMATIC) {
    config.mode = static_cast<Mode>(from.mode);
  }
  if (from.link != nullptr) {
    config.link = from.link;
  }
  if (from.faults != nullptr) {
    config.faults = Faults::parse(from.faults);
  }
  if (from.has_engine_lcore) {
    config.engine_lcore = from.engine_lcore;
  }
  const bool has_bytes = from.secret != nullptr || from.secret_size != 0;
  if (from.key_file != nullptr && has_bytes) {
    throw Error(Status::invalid_argument, "give key_file or secret, not both");
  }
  if (from.key_file != nullptr) {
    config.secret = Secret::from_file(from.key_file);
  } else if (has_bytes) {
    config.secret =
        Secret({&require(static_cast<const std::byte*>(from.secret), "secret"), from.secret_size});
  }
  for (const auto assignment :
       std::views::split(std::string_view(from.settings != nullptr ? from.settings : ""), ',')) {
    config.set({assignment.begin(), assignment.end()});
  }
  return config;
}

Rights rights_in(unsigned bits) {
  return {(bits & TERN_READ) != 0, (bits & TERN_WRITE) != 0, (bits & TERN_ATOMICS) != 0};
}

void run_peer_handler(void* context, const PeerEvent& event) {
  const auto& worker = *static_cast<const tern_worker*>(context);
  const tern_peer_event in_c{static_cast<tern_peer_event_kind>(event.kind),
                             static_cast<tern_peer>(event.peer), event.peer_context,
                             to_c(event.cause)};
  worker.peer_handler(worker.peer_handler_context, &in_c);
}

void run_handler(void* context, Arrival& arrival) {
  const auto& handler = *static_cast<tern_worker::Handler*>(context);
  tern_arrival converted{static_cast<tern_arrival_kind>(arrival.kind),
                         arrival.id,
                         static_cast<tern_peer>(arrival.peer),
                         arrival.peer_context,
                         arrival.header.data(),
                         arrival.header.size(),
                         arrival.data.data(),
                         arrival.length,
                         arrival.immediate_data,
                         static_cast<std::uint64_t>(arrival.claim),
                         std::bit_cast<tern_caller>(arrival.caller)};
  handler.owner->arrival = &arrival;
  handler.function(handler.context, &converted);
  handler.owner->arrival = nullptr;
}

}  // namespace

const char* tern_status_text(tern_status status) {
  // The texts are string literals, and so end in 0.
  return to_string(static_cast<Status>(status)).begin();
}

const char* tern_last_error() {
  return last_error.c_str();
}

tern_status tern_context_open(const tern_config* config, tern_context** context) {
  return guarded([&] {
    tern_context*& result = require(context, "context");
    result = new tern_context{Context(read_config(config != nullptr ? *config : tern_config{}))};
  });
}

void tern_context_destroy(tern_context* context) {
  delete context;
}

tern_mode tern_context_mode(const tern_context* context) {
  return static_cast<tern_mode>(context->context.mode());
}

tern_status tern_context_set(tern_context* context, const char* key, const char* value) {
  return guarded([&] { context->context.set(&require(key, "key"), &require(value, "value")); });
}

tern_status tern_start_capture(const char* path) {
  return guarded([&] { start_capture(&require(path, "path")); });
}

tern_status tern_stop_capture() {
  return guarded(stop_capture);
}

tern_status tern_context_register_memory(tern_context* context, const void* start, size_t size) {
  return guarded(
      [&] { context->context.register_memory({static_cast<const std::byte*>(start), size}); });
}

tern_status tern_context_deregister_memory(tern_context* context, const void* start, size_t size) {
  return guarded(
      [&] { context->context.deregister_memory({static_cast<const std::byte*>(start), size}); });
}

tern_status tern_context_register_pool(tern_context* context, rte_mempool* pool) {
  return guarded([&] { context->context.register_pool(pool); });
}

tern_status tern_context_deregister_pool(tern_context* context, rte_mempool* pool) {
  return guarded([&] { context->context.deregister_pool(pool); });
}

size_t tern_context_feed(tern_context* context, size_t rail, rte_mbuf** burst, size_t count) {
  return context->context.feed({burst, count}, rail);
}

size_t tern_context_drain(tern_context* context, size_t rail, rte_mbuf** out, size_t room) {
  return context->context.drain({out, room}, rail);
}

tern_status tern_worker_open(tern_context* context, uint16_t port, tern_worker** worker) {
  return guarded([&] {
    tern_worker*& result = require(worker, "worker");
    result = new tern_worker(require(context, "context").context, port);
  });
}

void tern_worker_destroy(tern_worker* worker) {
  delete worker;
}

void tern_address(const tern_worker* worker, char* address) {
  guarded([&] { copy_text(to_string(worker->worker.address()), address, TERN_ADDRESS_SIZE); });
}

tern_status tern_address_of(const tern_worker* worker, tern_peer peer, char* address) {
  return guarded([&] {
    copy_text(to_string(worker->worker.address_of(Peer{peer})), address, TERN_ADDRESS_SIZE);
  });
}

tern_status tern_connect(tern_worker* worker, const char* address, tern_peer* peer) {
  return guarded([&] {
    tern_peer& result = require(peer, "peer");
    result = static_cast<tern_peer>(
        worker->worker.connect(Address::parse(&require(address, "address"))));
  });
}

tern_status tern_register_memory_kind(tern_worker* worker, const tern_copier* copier,
                                      uint8_t* kind) {
  return guarded([&] {
    uint8_t& result = require(kind, "kind");
    result = static_cast<uint8_t>(worker->worker.register_memory_kind(require(copier, "copier")));
  });
}

tern_status tern_set_handler(tern_worker* worker, uint32_t id, tern_handler handler,
                             void* context) {
  return guarded([&] {
    tern_worker::Handler& entry = worker->handlers[std::min(id, kMaxHandlers - 1)];
    worker->worker.set_handler(id, handler != nullptr ? Handler(run_handler, &entry) : Handler());
    entry = {worker, handler, context};
  });
}

tern_status tern_set_peer_handler(tern_worker* worker, tern_peer_handler handler, void* context) {
  return guarded([&] {
    worker->worker.set_peer_handler(handler != nullptr ? PeerHandler(run_peer_handler, worker)
                                                       : PeerHandler());
    worker->peer_handler = handler;
    worker->peer_handler_context = context;
  });
}

tern_status tern_register_region(tern_worker* worker, tern_layout memory, unsigned rights,
                                 uint64_t* key) {
  return guarded([&] {
    uint64_t& result = require(key, "key");
    result =
        static_cast<uint64_t>(worker->worker.register_region(as_target(memory), rights_in(rights)));
  });
}

tern_status tern_register_region_as(tern_worker* worker, tern_layout memory, unsigned rights,
                                    uint64_t key) {
  return guarded(
      [&] { worker->worker.register_region(as_target(memory), rights_in(rights), Key{key}); });
}

tern_completion tern_close(tern_worker* worker, bool force) {
  Completion result{.kind = OperationKind::close, .status = Status::system_error};
  guarded([&] { result = worker->worker.close(force ? CloseMode::force : CloseMode::drain); });
  return to_c(result);
}

tern_status tern_descriptor(tern_worker* worker, int* descriptor) {
  return guarded([&] { require(descriptor, "descriptor") = worker->worker.descriptor(); });
}

void tern_explain(const tern_worker* worker, tern_status status, tern_peer peer, char* text,
                  size_t room) {
  guarded([&] {
    copy_text(worker->worker.explain(static_cast<Status>(status), Peer{peer}), text, room);
  });
}

size_t tern_counters(const tern_worker* worker, tern_counter* out, size_t room) {
  const Counters counters = worker->worker.counters();
  const std::span<const CounterField> fields = counter_fields();
  std::ranges::transform(fields.first(std::min(room, fields.size())), out,
                         [&](const CounterField& field) {
                           return tern_counter{field.name.begin(), counters.*field.value};
                         });
  return fields.size();
}
