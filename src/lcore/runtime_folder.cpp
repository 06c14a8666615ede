#include "lcore/runtime_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <rte_eal.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "pmd_glue/option_list.hpp"

namespace tern::lcore {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStart = "tern-";

// The lock tells of an owner in another PID namespace, and the PID of one that is still starting.
void remove_if_abandoned(const fs::path& folder) {
  const std::string name = folder.filename();
  const auto owner = name.starts_with(kStart)
                         ? link::parse_number<pid_t>(name.substr(kStart.size()))
                         : std::nullopt;
  if (!owner || kill(*owner, 0) == 0 || errno != ESRCH) {
    return;
  }
  if (const int held = open(folder.c_str(), O_DIRECTORY | O_CLOEXEC); held >= 0) {
    if (flock(held, LOCK_EX | LOCK_NB) == 0) {
      unlinkat(held, "dpdk_telemetry.v2", 0);
      rmdir(folder.c_str());
    }
    close(held);
  }
}

}  // namespace

std::string own_file_prefix() {
  return fmt::format("--file-prefix={}{}", kStart, getpid());
}

// It then runs after the EAL's own handler, which removes the socket.
void remove_runtime_folder_at_exit() {
  std::ignore = std::atexit([] { rmdir(rte_eal_get_runtime_dir()); });
}

void claim_runtime_folder() {
  const fs::path own = rte_eal_get_runtime_dir();
  // Held until the process ends.
  const int held = open(own.c_str(), O_DIRECTORY | O_CLOEXEC);
  if (held < 0) {
    return;
  }
  flock(held, LOCK_SH | LOCK_NB);
  std::error_code error;
  for (fs::directory_iterator each(own.parent_path(), error); !error && each != end(each);
       each.increment(error)) {
    remove_if_abandoned(each->path());
  }
}

}  // namespace tern::lcore
