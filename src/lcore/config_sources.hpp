#pragma once

#include <tern/config.hpp>

namespace tern::lcore {

/// Does what Config::reads_environment asks for. Throws Error.
void fill_from_environment(Config& config);

/// "FILE:LINE: " or "VARIABLE: " if that gave the key its present value, else nothing.
std::string origin_of(const Config& config, std::string_view key);

}  // namespace tern::lcore
