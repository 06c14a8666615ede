// Sends events to rte_log and rte_trace.
#pragma once

#include <cstdint>
#include <memory>

#include "lcore/access.hpp"
#include "proto/transport/journal.hpp"

namespace tern::lcore {

/// Any thread may use it.
transport::Journal& system_journal();

/// Null unless a request's trace point is on now. A worker that gets none pays nothing for them.
std::unique_ptr<Access> trace_requests(Access& inner, std::uint16_t port);

}  // namespace tern::lcore
