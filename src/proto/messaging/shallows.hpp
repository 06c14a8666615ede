#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "proto/transport/connection.hpp"

namespace tern::messaging {

/// While a few short messages share a connection with bulk data, keeps little of that data in the
/// link, where they could not pass it.
///
/// It limits the queue only where the queue target is many round trips, as on a link in memory.
/// Elsewhere congestion control sets the queue, and holding back would only give the link to
/// others.
class Shallows {
 public:
  void note_short() { shorts_ = static_cast<std::uint8_t>(std::min(shorts_ + 1, UINT8_MAX)); }

  /// How many of the `frames` that the link would take may be bulk data. It is never none once the
  /// `latest` frame of that data is acknowledged, so other traffic cannot hold it up for ever.
  std::size_t allow(transport::Connection& connection, std::uint32_t latest, std::size_t frames);

  /// Whether it allowed none, and so is to be asked again after the next ack.
  [[nodiscard]] bool is_waiting() const { return waiting_; }
  void stop_waiting() { waiting_ = false; }

 private:
  std::size_t limit(const transport::Connection& connection, bool may_wait);

  /// Since the last bulk data.
  std::uint8_t shorts_ = 0;
  std::uint8_t bursts_left_ = 0;
  std::uint8_t soundings_ : 7 = 0;
  bool waiting_ : 1 = false;
};

}  // namespace tern::messaging
