// The names of statuses, modes and counters.
#include <array>

#include <tern/config.hpp>
#include <tern/counters.hpp>
#include <tern/status.hpp>

namespace tern {

std::string_view to_string(Status status) noexcept {
  switch (status) {
    case Status::ok:
      return "ok";
    case Status::try_again:
      return "too many operations are outstanding; poll and try again";
    case Status::truncated:
      return "the message is longer than the buffer";
    case Status::closed:
      return "closed by this worker";
    case Status::close_timed_out:
      return "close_timeout ran out before everything was confirmed";
    case Status::peer_unreachable:
      return "the peer is unreachable";
    case Status::peer_closed:
      return "the peer closed the connection";
    case Status::peer_reset:
      return "the peer restarted or dropped the connection";
    case Status::peer_refused:
      return "the peer refused the connection: it is at max_peers, or closing";
    case Status::version_mismatch:
      return "no wire version in common";
    case Status::protocol_error:
      return "the protocol was broken";
    case Status::invalid_peer:
      return "the peer handle is not one of this worker's";
    case Status::invalid_buffer:
      return "the buffer is null but its size is not 0";
    case Status::inject_too_long:
      return "the data is longer than kMaxInject; use send";
    case Status::too_many_peers:
      return "max_peers are already in use";
    case Status::invalid_argument:
      return "invalid argument";
    case Status::system_error:
      return "system error";
  }
  return "unknown status";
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
      {"dropped_malformed", &Counters::dropped_malformed},
      {"dropped_bad_crc", &Counters::dropped_bad_crc},
      {"dropped_bad_version", &Counters::dropped_bad_version},
      {"dropped_no_connection", &Counters::dropped_no_connection},
      {"dropped_duplicate", &Counters::dropped_duplicate},
      {"dropped_out_of_window", &Counters::dropped_out_of_window},
      {"link_arp_replies", &Counters::link_arp_replies},
      {"link_echo_replies", &Counters::link_echo_replies},
      {"link_dropped_foreign", &Counters::link_dropped_foreign},
      {"link_dropped_malformed", &Counters::link_dropped_malformed},
      {"link_dropped_ip_fragment", &Counters::link_dropped_ip_fragment},
      {"link_dropped_no_worker", &Counters::link_dropped_no_worker},
      {"link_dropped_no_route", &Counters::link_dropped_no_route},
      {"link_dropped_send_error", &Counters::link_dropped_send_error},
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
