#pragma once

namespace tern::lcore {

/// Starts the EAL with default arguments, for the rest of the process, unless it is running.
void ensure_eal();

/// Gives the calling thread an lcore id, and with it mempool caches, until it ends. That would
/// lock secondary processes out, so it does nothing if the EAL is the application's own.
void adopt_thread();

}  // namespace tern::lcore
