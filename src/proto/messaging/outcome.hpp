// Statuses, as far as a peer is told them.
#pragma once

#include <algorithm>
#include <array>

#include <tern/status.hpp>

#include "proto/wire/record.hpp"

namespace tern::messaging {

/// By wire::Outcome.
inline constexpr std::array kOutcomeStatuses{
    Status::ok,      Status::abandoned,     Status::unknown_handler, Status::declined,
    Status::bad_key, Status::access_denied, Status::out_of_bounds,   Status::misaligned};

/// A failure of our own is `abandoned` to the peer; truncation is none of its concern.
constexpr wire::Outcome to_outcome(Status status) {
  if (status == Status::ok || status == Status::truncated) {
    return wire::Outcome::ok;
  }
  const auto* found = std::ranges::find(kOutcomeStatuses, status);
  return found != kOutcomeStatuses.end()
             ? static_cast<wire::Outcome>(found - kOutcomeStatuses.begin())
             : wire::Outcome::abandoned;
}

}  // namespace tern::messaging
