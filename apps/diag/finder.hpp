#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace tern::diag {

struct TelemetrySocket {
  pid_t process;
  /// As the process sees it, which may be in another mount namespace.
  std::string path;
};

/// Finds a process's socket from /proc, without connecting to any. With no process named, there
/// must be exactly one DPDK process that this user may look into. Throws.
TelemetrySocket find_telemetry(std::optional<pid_t> process);

std::string name_of_process(pid_t process);

}  // namespace tern::diag
