#pragma once

#include <functional>

#include "soak/board.hpp"
#include "soak/report.hpp"

namespace tern::soak {

/// Runs the soak. Each process calls `start_eal` for itself, and none is left when this returns.
Outcome supervise(const Plan& plan, Board& board, const std::function<void()>& start_eal);

}  // namespace tern::soak
