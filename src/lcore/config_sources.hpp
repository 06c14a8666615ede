#pragma once

#include <tern/config.hpp>

namespace tern::lcore {

/// Does what Config::reads_environment asks for. Throws Error.
void fill_from_environment(Config& config);

}  // namespace tern::lcore
