#include "proto/messaging/shallows.hpp"

#include <algorithm>
#include <bit>

namespace tern::messaging {
namespace {

// Bulk data stays shallow for this many bursts after a short message.
constexpr std::uint8_t kBursts = 32;
// More than these between two bursts are a stream of their own, and would starve it.
constexpr std::uint8_t kFewShorts = 8;
// A shallow queue holds this many idle round trips' worth, but three bursts at least.
constexpr int kRoundTrips = 3;
constexpr std::size_t kLeastBurst = 6;
constexpr std::size_t kLeastFrames = 3 * kLeastBurst;
// A link may take frames much sooner than it carries them, and the oldest would then age too late.
constexpr std::size_t kMostBytesPerNanosecond = 12;
// A connection that is always busy sees no idle round trip. So a few single frames go into an empty
// link each time that it has sent four times as many as before.
constexpr int kSoundingsAtOnce = 4;

}  // namespace

std::size_t Shallows::allow(transport::Connection& connection, std::uint32_t latest,
                            std::size_t frames) {
  bursts_left_ = shorts_ != 0 ? kBursts : bursts_left_;
  if (bursts_left_ == 0 || frames == 0) [[likely]] {
    return frames;
  }
  const std::size_t most =
      shorts_ <= kFewShorts ? limit(connection, !connection.window().is_acked(latest)) : SIZE_MAX;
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

std::size_t Shallows::limit(const transport::Connection& connection, bool may_wait) {
  const transport::SendWindow& window = connection.window();
  const Duration target = connection.queue_target();
  const Duration depth = kRoundTrips * connection.round_trip().least();
  if (target <= kHardwareQueueTarget || connection.round_trip().smoothed() > 2 * target) {
    return SIZE_MAX;
  }
  const int due =
      kSoundingsAtOnce * (static_cast<int>(std::bit_width(connection.frames_sent())) / 2);
  if (soundings_ < due) {
    if (may_wait) {
      return 0;
    }
    soundings_ =
        static_cast<std::uint8_t>(std::max<int>(soundings_, due - kSoundingsAtOnce) + 1) & INT8_MAX;
    return 1;
  }
  if (4 * depth > target) {
    return SIZE_MAX;
  }
  const auto most_bytes = static_cast<std::size_t>(depth.count()) * kMostBytesPerNanosecond;
  const bool is_deep = window.oldest_sent_at() < connection.now() - depth ||
                       window.frames() * window.body_limit() > most_bytes;
  return may_wait && window.frames() >= kLeastFrames && is_deep
             ? 0
             : std::max<std::size_t>(kLeastBurst, window.frames() / 4);
}

}  // namespace tern::messaging
