#include "diag/finder.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <vector>

#include "common/tool.hpp"
#include "diag/table.hpp"

namespace tern::diag {
namespace {

namespace fs = std::filesystem;

std::set<std::string> open_files(pid_t process, std::error_code& error) {
  std::set<std::string> files;
  for (fs::directory_iterator entry(fmt::format("/proc/{}/fd", process), error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    std::error_code closed_meanwhile;
    files.insert(fs::read_symlink(*entry, closed_meanwhile));
  }
  return files;
}

std::optional<TelemetrySocket> socket_of(pid_t process, std::error_code& error) {
  constexpr int kColumnsToInode = 7;
  const std::set<std::string> files = open_files(process, error);
  std::ifstream sockets(fmt::format("/proc/{}/net/unix", process));
  for (std::string line; !files.empty() && std::getline(sockets, line);) {
    if (!line.contains("/dpdk_telemetry.v2")) {
      continue;
    }
    std::istringstream columns(line);
    std::string inode;
    std::string path;
    for (int column = 0; column < kColumnsToInode; ++column) {
      columns >> inode;
    }
    if (std::getline(columns >> std::ws, path) && files.contains("socket:[" + inode + "]")) {
      return TelemetrySocket{process, path};
    }
  }
  return std::nullopt;
}

TelemetrySocket find_the_only() {
  std::vector<TelemetrySocket> found;
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    std::error_code not_ours;
    pid_t process = 0;
    if (const auto socket = std::istringstream(entry.path().filename()) >> process
                                ? socket_of(process, not_ours)
                                : std::nullopt) {
      found.push_back(*socket);
      names.push_back(name_of_process(process));
    }
  }
  if (found.empty()) {
    throw std::runtime_error("this user has no DPDK process with telemetry running");
  }
  if (found.size() > 1) {
    apps::usage_error(fmt::format("give the PID of one of these: {}", fmt::join(names, ", ")));
  }
  return found.front();
}

}  // namespace

TelemetrySocket find_telemetry(std::optional<pid_t> process) {
  if (!process) {
    return find_the_only();
  }
  std::error_code error;
  if (const std::optional<TelemetrySocket> socket = socket_of(*process, error)) {
    return *socket;
  }
  if (error == std::errc::no_such_file_or_directory) {
    throw std::runtime_error(fmt::format("there is no process {}", *process));
  }
  throw std::runtime_error(
      error ? fmt::format("cannot look into {}: {}; run as its user, or as root",
                          name_of_process(*process), error.message())
            : fmt::format("{} has no telemetry socket: it has not started DPDK, or did so with "
                          "--no-telemetry",
                          name_of_process(*process)));
}

std::string name_of_process(pid_t process) {
  std::string name;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", process)), name);
  return fmt::format("{} ({})", process, printable(name));
}

}  // namespace tern::diag
