// The names of statuses, modes and counters.
#include <algorithm>
#include <array>
#include <utility>

#include <tern/config.hpp>
#include <tern/counters.hpp>
#include <tern/status.hpp>

namespace tern {

std::string_view to_string(Status status) noexcept {
  static constexpr auto kTexts = std::to_array<std::pair<Status, std::string_view>>({
      {Status::ok, "ok"},
      {Status::try_again, "too many operations are outstanding; poll and try again"},
      {Status::truncated, "the message is longer than the buffer"},
      {Status::no_match, "no message matches"},
      {Status::end_of_stream, "the stream has ended"},
      {Status::cancelled, "cancelled"},
      {Status::timed_out, "the timeout passed"},
      {Status::datatype_failed, "a packer or copier failed"},
      {Status::abandoned, "the peer abandoned the operation"},
      {Status::unknown_handler, "the peer has no handler with that id"},
      {Status::declined, "the peer's handler declined the data"},
      {Status::bad_key, "no region has that key"},
      {Status::access_denied, "the region lacks that right"},
      {Status::out_of_bounds, "the access reaches outside the region"},
      {Status::misaligned, "the atomic's address is not a multiple of its size"},
      {Status::closed, "closed by this worker"},
      {Status::close_timed_out, "close_timeout ran out before everything was confirmed"},
      {Status::peer_unreachable, "the peer is unreachable"},
      {Status::path_broken,
       "the peer answers, but some frames never reach it; is mtu too large for the path?"},
      {Status::peer_closed, "the peer closed the connection"},
      {Status::peer_reset, "the peer restarted or dropped the connection"},
      {Status::peer_refused, "the peer refused the connection: it is at max_peers, or closing"},
      {Status::version_mismatch, "no wire version in common"},
      {Status::protocol_error, "the protocol was broken"},
      {Status::invalid_peer, "the peer handle does not name one peer of this worker"},
      {Status::invalid_buffer, "the buffer is null, too large, or has a bad packer or memory kind"},
      {Status::inject_too_long, "the data is longer than kMaxInject; use send"},
      {Status::header_too_long, "the header is longer than kMaxHeader"},
      {Status::invalid_handler, "the handler id is not below kMaxHandlers"},
      {Status::invalid_option, "an option does not apply to this operation"},
      {Status::invalid_request,
       "the request is still in use, was released, or has no operation of this worker"},
      {Status::invalid_claim, "the claim was never made, or is used up"},
      {Status::invalid_loan, "the loan was never made, or is already released"},
      {Status::invalid_caller, "the caller is not from a call, or has had its reply"},
      {Status::invalid_atomic, "the atomic has an unknown operation, or is not of 4 or 8 bytes"},
      {Status::invalid_element_size,
       "the buffer does not hold a whole number of elements, one or more"},
      {Status::stream_closed, "this worker has closed its stream to the peer"},
      {Status::in_callback, "this cannot be called from a callback or handler"},
      {Status::too_many_peers, "max_peers are already in use"},
      {Status::invalid_argument, "invalid argument"},
      {Status::system_error, "system error"},
      {Status::secret_mismatch, "the two ends do not share a secret"},
  });
  static_assert(kTexts.size() == std::to_underlying(Status::secret_mismatch) + 1,
                "a status is missing");
  const auto* found = std::ranges::find(kTexts, status, &decltype(kTexts)::value_type::first);
  return found != kTexts.end() ? found->second : "unknown status";
}

std::string_view to_string(Mode mode) noexcept {
  switch (mode) {
    case Mode::automatic:
      return "automatic";
    case Mode::dedicated:
      return "dedicated";
    case Mode::inlined:
      return "inline";
  }
  return "unknown mode";
}

std::span<const CounterField> counter_fields() noexcept {
  static constexpr auto kFields = std::to_array<CounterField>({
      {"messages_sent", &Counters::messages_sent},
      {"messages_received", &Counters::messages_received},
      {"messages_unexpected", &Counters::messages_unexpected},
      {"remote_accesses", &Counters::remote_accesses},
      {"remote_reads", &Counters::remote_reads},
      {"remote_writes", &Counters::remote_writes},
      {"frames_sent", &Counters::frames_sent},
      {"frames_received", &Counters::frames_received},
      {"frames_out_of_order", &Counters::frames_out_of_order},
      {"acks_sent", &Counters::acks_sent},
      {"retransmits", &Counters::retransmits},
      {"needless_retransmits", &Counters::needless_retransmits},
      {"tail_probes", &Counters::tail_probes},
      {"timeouts", &Counters::timeouts},
      {"credit_stalls", &Counters::credit_stalls},
      {"connections_opened", &Counters::connections_opened},
      {"connections_ended", &Counters::connections_ended},
      {"bytes_copied", &Counters::bytes_copied},
      {"bytes_attached", &Counters::bytes_attached},
      {"path_probes", &Counters::path_probes},
      {"paths_up", &Counters::paths_up},
      {"paths_down", &Counters::paths_down},
      {"mtu_reductions", &Counters::mtu_reductions},
      {"frames_marked", &Counters::frames_marked},
      {"window_cuts", &Counters::window_cuts},
      {"pull_waits", &Counters::pull_waits},
      {"keys_rolled", &Counters::keys_rolled},
      {"dropped_malformed", &Counters::dropped_malformed},
      {"dropped_bad_crc", &Counters::dropped_bad_crc},
      {"dropped_bad_version", &Counters::dropped_bad_version},
      {"dropped_no_connection", &Counters::dropped_no_connection},
      {"dropped_duplicate", &Counters::dropped_duplicate},
      {"dropped_out_of_window", &Counters::dropped_out_of_window},
      {"dropped_late", &Counters::dropped_late},
      {"dropped_unauthentic", &Counters::dropped_unauthentic},
      {"dropped_replayed", &Counters::dropped_replayed},
      {"link_arp_replies", &Counters::link_arp_replies},
      {"link_echo_replies", &Counters::link_echo_replies},
      {"link_dropped_foreign", &Counters::link_dropped_foreign},
      {"link_dropped_malformed", &Counters::link_dropped_malformed},
      {"link_dropped_ip_fragment", &Counters::link_dropped_ip_fragment},
      {"link_dropped_no_worker", &Counters::link_dropped_no_worker},
      {"link_dropped_no_route", &Counters::link_dropped_no_route},
      {"link_dropped_send_error", &Counters::link_dropped_send_error},
      {"link_dropped_hand_off", &Counters::link_dropped_hand_off},
      {"link_hand_offs", &Counters::link_hand_offs},
      {"link_downs", &Counters::link_downs},
      {"link_resets", &Counters::link_resets},
      {"faults_lost", &Counters::faults_lost},
      {"faults_duplicated", &Counters::faults_duplicated},
      {"faults_reordered", &Counters::faults_reordered},
      {"faults_corrupted", &Counters::faults_corrupted},
      {"mbufs_in_use", &Counters::mbufs_in_use},
      {"eager_bytes_held", &Counters::eager_bytes_held},
  });
  static_assert(kFields.size() * sizeof(std::uint64_t) == sizeof(Counters), "a counter is missing");
  return kFields;
}

}  // namespace tern
