#pragma once

namespace tern::lcore {

/// Adds the /tern/ commands to rte_telemetry. Call it once.
void register_telemetry();

}  // namespace tern::lcore
