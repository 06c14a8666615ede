#pragma once

#include <functional>

#include "soak/board.hpp"

namespace tern::soak {

/// One life of a worker process, which opens its worker after `delay`. Returns once it has closed
/// cleanly; if a check fails, the process exits.
void run_member(const Plan& plan, Board& board, unsigned index, Duration delay,
                const std::function<void()>& start_eal);

}  // namespace tern::soak
