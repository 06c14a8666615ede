// The one capture that a process can have running, and how links add to it.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include <tern/monitor.hpp>

#include "mempool/datagram.hpp"
#include "pmd_glue/pcapng.hpp"

namespace tern::link::capture {

using pcapng::Direction;

[[gnu::visibility("hidden")]] inline std::atomic<bool> running{false};

/// Links ask this before they add anything.
[[gnu::always_inline]] inline bool is_running() {
  return running.load(std::memory_order_relaxed);
}

// Any thread may add. They share a lock, and copy the packet.

void add_ethernet(Direction direction, std::span<rte_mbuf* const> packets);
/// For links that see no IP and UDP headers, these make some up. `own` is the link's address.
void add_received(const Address& own, std::span<const Incoming> datagrams);
void add_sent(const Address& own, const Outgoing& outgoing);

std::optional<Row> describe();

}  // namespace tern::link::capture
