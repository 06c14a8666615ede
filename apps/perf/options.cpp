#include "perf/options.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "common/tool.hpp"

namespace tern::perf {
namespace {

std::vector<std::uint64_t> parse_sizes(std::string_view list) {
  std::vector<std::uint64_t> sizes;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view item(part.begin(), part.end());
    const std::size_t dots = item.find("..");
    std::uint64_t size = parse_size(item.substr(0, dots));
    const std::uint64_t last =
        dots == std::string_view::npos ? size : parse_size(item.substr(dots + 2));
    if (last > kLargestSize || size > last) {
      apps::usage_error(size > last ? "--size: a range must rise" : "--size: the most is 16G");
    }
    for (; size < last; size = std::max<std::uint64_t>(2 * size, 1)) {
      sizes.push_back(size);
    }
    sizes.push_back(last);
  }
  return sizes.empty() ? std::vector{parse_size(list)} : sizes;
}

}  // namespace

void TrialOptions::add_to(CLI::App& command, Test test) {
  command.add_option("--api", api_, "The service to use")
      ->capture_default_str()
      ->check(CLI::IsMember(std::vector<std::string>(kApiNames.begin(), kApiNames.end())));
  command
      .add_option_function<std::string>(
          "--size", [this](const std::string& text) { sizes_ = parse_sizes(text); },
          fmt::format("Bytes in a message, with K, M or G; default {}. A list, as in 0,1K..1M, is "
                      "a sweep; a range doubles",
                      test == Test::bw ? "1M" : "32"))
      ->type_name("BYTES");
  if (test != Test::lat) {
    command
        .add_option("--load", trial_.load,
                    "Offer this many messages a second, at random times, and report their latency")
        ->check(CLI::Range(0.001, 1e9));
  }
  command
      .add_option("--window", window_,
                  fmt::format("Messages in flight to each peer; default {}", default_window(test)))
      ->check(CLI::Range(std::uint64_t{1}, test == Test::lat ? 1 : kLargestWindow));
  command.add_option("--seconds", seconds_, "How long to measure, after a warm-up")
      ->default_str(seconds_ == 1 ? "1" : "")
      ->check(CLI::Range(0.001, 86400.0));
  command.add_option("--peers", peers_, "Client workers, each a peer of the server")
      ->capture_default_str()
      ->check(CLI::Range(1, 4096));
  command.add_flag("--verify", verify_, "Check every byte of every message, and their order");
  command.add_flag("--cold", cold_, "Give each message a buffer that is in no cache")
      ->excludes("--verify");
  if (test == Test::lat) {
    command.add_flag("--beside-stream", beside_stream_,
                     "Send 1 MiB messages to the same peer meanwhile");
  } else {
    command
        .add_flag(
            "--nat", nat_,
            "Give one client worker all the connections. Each end sees the other as that many "
            "peers. For a DPDK port")
        ->needs("--peers")
        ->excludes("--verify");
  }
  command.add_flag("--zero-copy", trial_.zero_copy, "Send from registered memory");
}

std::vector<Trial> TrialOptions::plan(Test test, const Settings& settings) {
  const auto api = static_cast<Api>(std::ranges::find(kApiNames, api_) - kApiNames.begin());
  if (sizes_.empty()) {
    const std::uint64_t usual_size = test == Test::bw ? 1U << 20U : 32;
    sizes_ = {api == Api::atomic ? 8 : usual_size};
  }
  trial_.peers = nat_ ? 1 : peers_;
  std::vector<Trial> trials;
  trials.reserve(sizes_.size());
  for (const std::uint64_t size : sizes_) {
    // The peers' buffers are cold together.
    const auto cold_bits =
        static_cast<std::uint8_t>(int{kColdBits} + 1 - std::bit_width(trial_.peers));
    complete_trial({.test = test,
                    .verify = static_cast<std::uint16_t>(verify_),
                    .cold_bits = cold_ ? cold_bits : std::uint8_t{0},
                    .beside_stream = static_cast<std::uint8_t>(beside_stream_),
                    .size = size,
                    .window = window_,
                    .api = api,
                    .aliases = static_cast<std::uint32_t>(peers_ - trial_.peers)},
                   settings);
    trials.push_back(trial_);
  }
  return trials;
}

void TrialOptions::complete_trial(const Plan& given, const Settings& settings) {
  Plan& plan = trial_.plan = given;
  const Api api = plan.api;
  if (api == Api::atomic && plan.size != 4 && plan.size != 8) {
    apps::usage_error("--size: an atomic has 4 or 8 bytes");
  }
  if (api == Api::stream && plan.size == 0) {
    apps::usage_error("--size: a stream needs at least one byte");
  }
  if (std::isnan(seconds_ + trial_.load)) {
    apps::usage_error("--seconds and --load must be numbers");
  }
  // By default, one window's worth of messages takes a moment, for all the peers together.
  const std::uint64_t brief = (std::uint64_t{64} << 20U) / std::max<std::uint64_t>(plan.size, 1);
  if (window_ == 0) {
    plan.window = std::max<std::uint64_t>(
        std::min({default_window(plan.test, api), brief, settings.max_operations / 4}) / peers_, 1);
  }
  const std::uint64_t most =
      std::min(plan.window_limit(), settings.max_operations) / plan.connections();
  if (most == 0) {
    apps::usage_error("--peers: with --nat, at most max_operations");
  }
  if (plan.window > most) {
    apps::usage_error(
        fmt::format("--window: at most {} with this size, --verify, --nat and settings", most));
  }
  plan.window *= plan.connections();
  trial_.duration = Seconds(seconds_);
}

std::optional<Trial> TrialOptions::parse(Test test, std::vector<std::string> words,
                                         const Settings& settings) {
  CLI::App command;
  command.option_defaults()->take_last();
  add_to(command, test);
  // CLI11 reads a vector from its end.
  std::ranges::reverse(words);
  try {
    command.parse(words);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", command.help());
    return std::nullopt;
  }
  if (sizes_.size() > 1) {
    apps::usage_error("--size: give one size");
  }
  return plan(test, settings).front();
}

}  // namespace tern::perf
