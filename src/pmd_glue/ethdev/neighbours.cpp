#include "pmd_glue/ethdev/neighbours.hpp"

#include <algorithm>
#include <chrono>

namespace tern::link {
namespace {

// A neighbour that changes its address unannounced is found well within the default peer timeout.
constexpr Duration kTrustedFor = std::chrono::seconds(4);
constexpr Duration kFirstRetry = std::chrono::milliseconds(10);
constexpr Duration kRetry = std::chrono::milliseconds(500);
constexpr std::uint8_t kRequestsToForget = 4;
constexpr std::uint8_t kMostDoublings = 6;

}  // namespace

Neighbours::Answer Neighbours::resolve(const Ip& ip, Time now) {
  Entry& entry = table_[ip];
  Ask ask = Ask::nobody;
  if (now >= entry.next_request) {
    entry.known = entry.known && entry.unanswered < kRequestsToForget;
    ask = entry.known && entry.unanswered == 0 ? Ask::the_neighbour : Ask::everyone;
    entry.next_request =
        now + (entry.known ? kRetry : std::min(kRetry, kFirstRetry * (1 << entry.unanswered)));
    entry.unanswered = std::min<std::uint8_t>(entry.unanswered + 1, kMostDoublings);
  }
  return {entry.known ? &entry.mac : nullptr, ask};
}

void Neighbours::learn(const Station& neighbour, bool addressed_us, Time now) {
  if (Entry* entry = addressed_us ? &table_[neighbour.ip] : table_.find(neighbour.ip)) {
    *entry = {neighbour.mac, true, 0, now + kTrustedFor};
  }
}

}  // namespace tern::link
