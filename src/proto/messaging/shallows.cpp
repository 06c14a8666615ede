#include "proto/messaging/shallows.hpp"

#include <algorithm>

namespace tern::messaging {
namespace {

// Bulk data stays shallow for this many bursts after a short message.
constexpr std::uint8_t kBursts = 32;
// More than these between two bursts are a stream of their own, and would starve it.
constexpr std::uint8_t kFewShorts = 8;
// A shallow queue holds this many idle round trips' worth, but two bursts at least.
constexpr int kRoundTrips = 6;
constexpr std::size_t kLeastBurst = 8;
// A connection that has always been busy has yet to see an idle round trip. So at first, single
// frames go into an empty link.
constexpr std::uint8_t kSoundings = 8;
constexpr std::uint32_t kNearlyEmpty = 2;

}  // namespace

std::size_t Shallows::allow(transport::Connection& connection, std::size_t frames) {
  bursts_left_ = shorts_ != 0 ? kBursts : bursts_left_;
  if (bursts_left_ == 0 || frames == 0) [[likely]] {
    return frames;
  }
  const std::size_t most = shorts_ <= kFewShorts ? limit(connection) : SIZE_MAX;
  waiting_ = most == 0;
  if (!waiting_) {
    shorts_ = 0;
    --bursts_left_;
  }
  if (most != SIZE_MAX) {
    connection.request_ack();
  }
  return std::min(frames, most);
}

std::size_t Shallows::limit(const transport::Connection& connection) {
  const transport::SendWindow& window = connection.window();
  const Duration target = connection.queue_target();
  const Duration depth = kRoundTrips * connection.round_trip().least();
  if (connection.round_trip().smoothed() > 2 * target) {
    return SIZE_MAX;
  }
  if (4 * depth <= target) {
    return window.frames() >= 2 * kLeastBurst && window.oldest_sent_at() < connection.now() - depth
               ? 0
               : std::max<std::size_t>(kLeastBurst, window.frames() / 3);
  }
  if (soundings_ == kSoundings) {
    return SIZE_MAX;
  }
  if (window.frames() > kNearlyEmpty) {
    return 0;
  }
  ++soundings_;
  return 1;
}

}  // namespace tern::messaging
