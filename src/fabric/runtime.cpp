#include "fabric/runtime.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <mutex>
#include <ranges>
#include <sstream>
#include <string>
#include <vector>

namespace tern::fabric {
namespace {

constexpr std::string_view kRankMark = "{rank}";

struct Runtime {
  std::mutex mutex;
  std::optional<Eal> eal;
  std::map<std::string, std::weak_ptr<Context>> contexts;
};

// Never destroyed: libfabric cleans its providers up after static objects have gone.
Runtime& the_runtime() {
  static Runtime& runtime = *new Runtime;
  return runtime;
}

std::size_t local_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name)) {
      return std::strtoul(value, nullptr, 10);
    }
  }
  return 0;
}

std::string variable_for_this_rank(const char* name, const char* shown) {
  char* given = nullptr;
  if (fi_param_get_str(&provider, name, &given) != 0 || *given == '\0') {
    return {};
  }
  std::vector<std::string> choices;
  for (const auto choice : std::views::split(std::string_view(given), '|')) {
    choices.emplace_back(choice.begin(), choice.end());
  }
  const std::size_t rank = local_rank();
  if (choices.size() > 1 && rank >= choices.size()) {
    throw Error(
        Status::invalid_argument,
        fmt::format("{} has {} entries, and none for local rank {}", shown, choices.size(), rank));
  }
  std::string value = choices[choices.size() > 1 ? rank : 0];
  for (std::size_t at = 0; (at = value.find(kRankMark)) != std::string::npos;) {
    value.replace(at, kRankMark.size(), std::to_string(rank));
  }
  value.erase(value.find_last_not_of(' ') + 1);
  return value.erase(0, value.find_first_not_of(' '));
}

}  // namespace

void define_variables() {
  fi_param_define(&provider, "link", FI_PARAM_STRING,
                  "The link, as the tools' --link takes it; by default kernel UDP. For each local "
                  "rank to have its own, write {rank} in it, or list them with | between");
  fi_param_define(&provider, "eal_args", FI_PARAM_STRING,
                  "Arguments for DPDK's EAL, with {rank} and | as for the link; by default ones "
                  "that need no privilege");
}

Config read_config() {
  // Ranks that each took a spare lcore would all take the same one.
  Config config{.link = "", .mode = Mode::inlined};
  config.load();
  if (std::string link = variable_for_this_rank("link", "FI_TERN_LINK"); !link.empty()) {
    config.origins.push_back({"FI_TERN_LINK", "link", link});
    config.link = std::move(link);
  }
  return config;
}

std::shared_ptr<Context> open_context(const Address& address) {
  Config config = read_config();
  if (config.link.empty()) {
    const std::string text = to_string(address);
    config.link = "udp:" + text.substr(0, text.rfind(':'));
  }
  Runtime& runtime = the_runtime();
  const std::lock_guard lock(runtime.mutex);
  std::istringstream words(variable_for_this_rank("eal_args", "FI_TERN_EAL_ARGS"));
  if (const std::vector<std::string> args(std::istream_iterator<std::string>(words), {});
      !args.empty() && !runtime.eal) {
    runtime.eal.emplace(args);
  }
  std::shared_ptr<Context> context = runtime.contexts[config.link].lock();
  if (context == nullptr) {
    runtime.contexts[config.link] = context = std::make_shared<Context>(config);
  }
  return context;
}

void stop_runtime() {
  Runtime& runtime = the_runtime();
  const std::lock_guard lock(runtime.mutex);
  if (std::ranges::all_of(runtime.contexts,
                          [](const auto& each) { return each.second.expired(); })) {
    runtime.eal.reset();
  }
}

}  // namespace tern::fabric
