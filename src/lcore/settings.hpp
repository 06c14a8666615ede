#pragma once

#include <tern/config.hpp>

namespace tern::lcore {

/// Throws an Error that names the first setting that is out of range.
void check_settings(const Settings& settings);

}  // namespace tern::lcore
