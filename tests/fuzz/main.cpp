// tern-fuzz --target=NAME [--write-seeds=FOLDER] [libFuzzer's arguments]
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include <tern/eal.hpp>

#include "fuzz/targets.hpp"
#include "sim/random_run.hpp"
#include "sim/run.hpp"

namespace tern::fuzz {

void fuzz_programs(Input& input) {
  const auto seed = input.ConsumeIntegral<std::uint32_t>();
  const sim::Outcome outcome = sim::run_seed(seed, {}, input.ConsumeRemainingBytes<std::byte>());
  sim::check(outcome.failure.empty(), outcome.failure.c_str());
}

namespace {

// For the targets that read their input as a script, of which any is a fair one.
std::vector<test::Buffer> script_seeds() {
  std::vector<test::Buffer> seeds;
  for (std::size_t seed = 1; seed <= 100; ++seed) {
    seeds.push_back(test::pattern(20 * seed, seed));
  }
  return seeds;
}

struct Target {
  std::string_view name;
  void (*run)(Input&);
  std::vector<test::Buffer> (*seeds)();
};

constexpr std::array kTargets{
    Target{"packets", fuzz_packets, packet_seeds}, Target{"frames", fuzz_frames, script_seeds},
    Target{"records", fuzz_records, script_seeds}, Target{"programs", fuzz_programs, script_seeds}};

const Target* target = nullptr;

// libFuzzer leaves arguments that start with two dashes alone.
std::string_view option(std::span<char*> args, std::string_view prefix) {
  const auto found =
      std::ranges::find_if(args, [&](std::string_view arg) { return arg.starts_with(prefix); });
  return found != args.end() ? std::string_view(*found).substr(prefix.size()) : "";
}

void initialize(std::span<char*> args) {
  target = std::ranges::find(kTargets, option(args, "--target="), &Target::name);
  if (target == kTargets.end()) {
    fmt::print(stderr, "give --target=packets, frames, records or programs\n");
    std::exit(2);
  }
  [[maybe_unused]] static const auto* const eal = new Eal(Eal::default_args(1));
  if (const std::string_view folder = option(args, "--write-seeds="); !folder.empty()) {
    for (std::size_t number = 0; const test::Buffer& seed : target->seeds()) {
      std::ofstream(fmt::format("{}/seed-{}", folder, number++), std::ios::binary)
          .write(reinterpret_cast<const char*>(seed.data()), std::ssize(seed));
    }
  }
}

}  // namespace
}  // namespace tern::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** args) {
  tern::fuzz::initialize({*args, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tern::fuzz::Input input(data, size);
  tern::fuzz::target->run(input);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
