// Between the C API's types and the C++ ones.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include <tern/tern.h>
#include <tern/tern.hpp>

// NOLINTBEGIN(readability-identifier-naming)
struct tern_context {
  tern::Context context;
};

struct tern_worker {
  struct Handler {
    tern_worker* owner = nullptr;
    tern_handler function = nullptr;
    void* context = nullptr;
  };

  tern_worker(tern::Context& context, std::uint16_t port) : worker(context, port) {}

  // Before the worker, whose close may still run them.
  std::vector<Handler> handlers{tern::kMaxHandlers};
  tern_peer_handler peer_handler = nullptr;
  void* peer_handler_context = nullptr;
  const tern::Arrival* arrival = nullptr;
  tern::Worker worker;
};
// NOLINTEND(readability-identifier-naming)

namespace tern::c_api {

// The enumerations are listed twice, and these types share their layouts.
static_assert(TERN_SECRET_MISMATCH == std::to_underlying(Status::secret_mismatch));
static_assert(TERN_KIND_ATOMIC == std::to_underlying(OperationKind::atomic));
static_assert(TERN_PEER_EVENT_RESTARTED == std::to_underlying(PeerEvent::Kind::restarted));
static_assert(TERN_MAX_INJECT == kMaxInject && TERN_MAX_HEADER == kMaxHeader);
static_assert(sizeof(tern_completion) == sizeof(Completion) &&
              offsetof(tern_completion, status) == offsetof(Completion, status));
static_assert(sizeof(tern_layout) == sizeof(Source) &&
              offsetof(tern_layout, count) == offsetof(Layout, count) &&
              offsetof(tern_layout, stride) == offsetof(Layout, stride) &&
              offsetof(tern_layout, memory) == offsetof(Layout, memory));
static_assert(sizeof(tern_caller) == sizeof(Caller) &&
              offsetof(tern_caller, ticket) == offsetof(Caller, ticket));
static_assert(offsetof(tern_plain_send, tag) == offsetof(Send, tag) &&
              offsetof(tern_plain_send, data) == offsetof(Send, data));
static_assert(offsetof(tern_match, mask) == offsetof(Receive, mask) &&
              offsetof(tern_plain_receive, buffer) == offsetof(Receive, buffer));
static_assert(sizeof(tern_request) == sizeof(Request) && alignof(tern_request) == alignof(Request));

inline tern_status to_c(Status status) {
  return static_cast<tern_status>(status);
}

inline tern_completion to_c(const Completion& completion) {
  return std::bit_cast<tern_completion>(completion);
}

inline tern_started to_c(const Started& started) {
  tern_started in_c{to_c(started.status), started.immediate.has_value(), {}};
  if (started.immediate) {
    in_c.completion = to_c(*started.immediate);
  }
  return in_c;
}

inline const Source& as_source(const tern_layout& layout) {
  return reinterpret_cast<const Source&>(layout);
}

inline const Target& as_target(const tern_layout& layout) {
  return reinterpret_cast<const Target&>(layout);
}

inline Request* from_c(tern_request* request) {
  return reinterpret_cast<Request*>(request);
}

inline const Request* from_c(const tern_request* request) {
  return reinterpret_cast<const Request*>(request);
}

inline std::span<Completion> from_c(tern_completion* out, std::size_t room) {
  return {reinterpret_cast<Completion*>(out), room};
}

inline Match from_c(const tern_match& match) {
  return {Peer{match.from}, match.tag, match.mask};
}

inline Remote from_c(const tern_remote& remote) {
  return {Peer{remote.peer}, Key{remote.key}, remote.offset};
}

inline Options from_c(const tern_options* from) {
  Options options;
  if (from == nullptr) {
    return options;
  }
  options.user = from->user;
  options.request = from_c(from->request);
  if (from->callback != nullptr) {
    options.callback = {[](void* function, const Completion& completion) {
                          reinterpret_cast<decltype(tern_options::callback)>(function)(
                              reinterpret_cast<const tern_completion*>(&completion));
                        },
                        reinterpret_cast<void*>(from->callback)};
  }
  if (from->timeout_ns != 0) {
    options.timeout = std::chrono::nanoseconds(from->timeout_ns);
  }
  if ((from->flags & TERN_WITH_IMMEDIATE_DATA) != 0) {
    options.immediate_data = from->immediate_data;
  }
  // Both levels at once make one that the worker refuses.
  constexpr std::array kLevels{Level::delivered, Level::reusable, Level::matched, Level{UINT8_MAX}};
  options.level = kLevels[from->flags & (TERN_REUSABLE | TERN_MATCHED)];
  options.unordered = (from->flags & TERN_UNORDERED) != 0;
  options.never_immediate = (from->flags & TERN_NEVER_IMMEDIATE) != 0;
  return options;
}

}  // namespace tern::c_api
