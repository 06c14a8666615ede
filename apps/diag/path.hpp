// Tries the way to any Tern worker, whose application need do nothing. Every failure throws.
#pragma once

#include <cstddef>

#include <tern/tern.hpp>

#include "diag/signals.hpp"

namespace tern::diag {

/// Returns once the peer has answered, with the round trip.
Seconds echo_once(Worker& worker, const Address& address, std::size_t bytes = 0);

void ping(Worker& worker, const Address& address, std::size_t count, std::size_t bytes);

/// Prints a line for each step, up to the one that fails.
void check_path(Context& context, const Address& address);

}  // namespace tern::diag
