#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tern {

/// What a worker has done since it opened. docs/api.md explains each.
struct Counters {
  std::uint64_t messages_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t messages_unexpected = 0;
  std::uint64_t remote_accesses = 0;
  std::uint64_t remote_reads = 0;
  std::uint64_t remote_writes = 0;
  std::uint64_t frames_sent = 0;
  std::uint64_t frames_received = 0;
  std::uint64_t frames_out_of_order = 0;
  std::uint64_t acks_sent = 0;
  std::uint64_t retransmits = 0;
  std::uint64_t needless_retransmits = 0;
  std::uint64_t tail_probes = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t credit_stalls = 0;
  std::uint64_t connections_opened = 0;
  std::uint64_t connections_ended = 0;
  std::uint64_t bytes_copied = 0;
  std::uint64_t bytes_attached = 0;
  std::uint64_t path_probes = 0;
  std::uint64_t paths_up = 0;
  std::uint64_t paths_down = 0;
  std::uint64_t mtu_reductions = 0;
  std::uint64_t frames_marked = 0;
  std::uint64_t window_cuts = 0;
  std::uint64_t pull_waits = 0;
  std::uint64_t keys_rolled = 0;

  std::uint64_t dropped_malformed = 0;
  std::uint64_t dropped_bad_crc = 0;
  std::uint64_t dropped_bad_version = 0;
  std::uint64_t dropped_no_connection = 0;
  std::uint64_t dropped_duplicate = 0;
  std::uint64_t dropped_out_of_window = 0;
  std::uint64_t dropped_late = 0;
  std::uint64_t dropped_unauthentic = 0;
  std::uint64_t dropped_replayed = 0;

  // These count for the engine's queues, which several workers may share.
  std::uint64_t link_arp_replies = 0;
  std::uint64_t link_echo_replies = 0;
  std::uint64_t link_dropped_foreign = 0;
  std::uint64_t link_dropped_malformed = 0;
  std::uint64_t link_dropped_ip_fragment = 0;
  std::uint64_t link_dropped_no_worker = 0;
  std::uint64_t link_dropped_no_route = 0;
  std::uint64_t link_dropped_send_error = 0;
  std::uint64_t link_dropped_hand_off = 0;
  std::uint64_t link_hand_offs = 0;
  std::uint64_t link_downs = 0;
  std::uint64_t link_resets = 0;
  std::uint64_t faults_lost = 0;
  std::uint64_t faults_duplicated = 0;
  std::uint64_t faults_reordered = 0;
  std::uint64_t faults_corrupted = 0;

  // Levels now, not totals.
  std::uint64_t mbufs_in_use = 0;
  std::uint64_t eager_bytes_held = 0;
};

struct CounterField {
  std::string_view name;
  std::uint64_t Counters::* value;
};

/// Every counter with its name, for printing. The table is static.
std::span<const CounterField> counter_fields() noexcept;

}  // namespace tern
