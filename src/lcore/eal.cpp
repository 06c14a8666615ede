#include "lcore/eal.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_trace.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <mutex>
#include <utility>

#include <tern/eal.hpp>
#include <tern/status.hpp>

#include "lcore/runtime_folder.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern {
namespace {

enum class Owner : std::uint8_t { unknown, tern, gone };

std::mutex start_mutex;
std::atomic<Owner> owner{Owner::unknown};

cpu_set_t own_affinity() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus);
  return cpus;
}

bool set_own_affinity(const cpu_set_t& cpus) {
  return pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus) == 0;
}

std::string allowed_cpus() {
  const cpu_set_t affinity = own_affinity();
  std::string cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &affinity)) {
      link::append_item(cpus, std::to_string(cpu), ",");
    }
  }
  return cpus;
}

std::string remedy_for(const std::vector<std::string>& args) {
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(args,
                               [&](const std::string& arg) { return arg.starts_with(start); });
  };
  std::string remedy;
  if ((has("-l") || has("-c") || has("--lcores")) && !has(lcore::own_file_prefix())) {
    remedy = fmt::format(". The CPUs for lcores here are {0}, as in -l {0}", allowed_cpus());
  }
  if (!has("--no-huge")) {
    remedy += ". Without root or hugepages, add --no-huge --no-pci --no-shconf -m 256";
  }
  return remedy;
}

// The EAL fails if any driver cannot be loaded, and Mellanox's need libraries that match libibverbs
// exactly. A program may have brought its own, as conda's MPI does; these then lie beside it.
void load_verbs_vendor_libraries() {
  void* verbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
  std::array<char, PATH_MAX> folder{};
  if (verbs != nullptr && dlinfo(verbs, RTLD_DI_ORIGIN, folder.data()) == 0) {
    for (const char* name : {"libmlx4.so.1", "libmlx5.so.1", "libmana.so.1"}) {
      dlopen(fmt::format("{}/{}", folder.data(), name).c_str(), RTLD_LAZY);
    }
  }
}

void start(const std::vector<std::string>& args) {
  if (owner != Owner::unknown || rte_lcore_count() != 0) {
    throw Error(Status::invalid_argument, "the EAL can be started only once in a process");
  }
  // The EAL keeps pointers into its arguments, and reorders them.
  static std::vector<std::string> kept;
  kept = args;
  kept.insert(kept.begin(), "tern");
  std::vector<char*> argv;
  argv.reserve(kept.size() + 1);
  for (std::string& arg : kept) {
    argv.push_back(arg.data());
  }
  argv.push_back(nullptr);

  const bool has_own_folder = std::ranges::contains(args, lcore::own_file_prefix());
  if (has_own_folder) {
    lcore::remove_runtime_folder_at_exit();
  }
  load_verbs_vendor_libraries();
  const cpu_set_t affinity = own_affinity();
  const int result = rte_eal_init(static_cast<int>(kept.size()), argv.data());
  const int error = rte_errno;
  set_own_affinity(affinity);
  owner = result < 0 ? Owner::gone : Owner::tern;
  if (result < 0) {
    // The EAL prints its usage to stdout, and our message should come after it.
    std::ignore = std::fflush(stdout);
    throw Error(Status::system_error,
                fmt::format("cannot start the EAL ({}); its own messages say more{}",
                            rte_strerror(error), remedy_for(args)));
  }
  if (has_own_folder) {
    lcore::claim_runtime_folder();
  }
}

}  // namespace

Eal::Eal(const std::vector<std::string>& args) {
  const std::lock_guard lock(start_mutex);
  start(args);
}

Eal::~Eal() {
  owner = Owner::gone;
  rte_eal_cleanup();
}

std::vector<std::string> Eal::default_args(unsigned lcores) {
  return {"--no-huge",
          "--no-pci",
          "--no-shconf",
          "-m",
          "512",
          "--log-level=*:error",
          lcore::own_file_prefix(),
          fmt::format("--lcores=(0-{})@({})", std::max(lcores, 1U) - 1, allowed_cpus())};
}

bool Eal::pin_thread(unsigned lcore_index) {
  if (lcore_index >= rte_lcore_count()) {
    return false;
  }
  unsigned lcore = rte_get_main_lcore();
  for (unsigned i = 0; i < lcore_index; ++i) {
    lcore = rte_get_next_lcore(lcore, 0, 1);
  }
  return set_own_affinity(rte_lcore_cpuset(lcore));
}

void lcore::ensure_eal() {
  const std::lock_guard lock(start_mutex);
  if (owner == Owner::gone || rte_lcore_count() == 0) {
    start(Eal::default_args(1));
  }
}

void lcore::adopt_thread() {
  struct Registration {
    ~Registration() {
      // Unregistering would throw the thread's trace away, unsaved.
      if (registered && owner == Owner::tern && !rte_trace_is_enabled()) {
        rte_thread_unregister();
      }
    }
    bool registered =
        owner == Owner::tern && rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0;
  };
  thread_local const Registration registration;
}

}  // namespace tern
