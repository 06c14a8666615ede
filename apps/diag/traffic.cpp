#include "diag/traffic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "diag/signals.hpp"
#include "perf/options.hpp"
#include "perf/output.hpp"

namespace tern::diag {
namespace {

constexpr Seconds kUntilStopped = std::chrono::years(10);

void require_no(const std::string& failure) {
  if (!failure.empty()) {
    throw std::runtime_error(failure);
  }
}

}  // namespace

std::optional<perf::Trial> Traffic::plan(const std::string& mode, const Words& options,
                                         const Settings& settings) {
  using perf::Test;
  const std::map<std::string, std::pair<Test, Words>> modes{
      {"echo", {Test::lat, {}}},
      {"flood", {Test::rate, {}}},
      {"incast", {Test::bw, {"--peers", "8"}}},
      {"verified", {Test::bw, {"--verify"}}}};
  const auto found = modes.find(mode);
  if (found == modes.end()) {
    throw std::runtime_error(
        "write: start echo|sink, or start echo|flood|incast|verified ADDRESS [OPTION...]");
  }
  auto [test, words] = found->second;
  words.append_range(options);
  return perf::TrialOptions(kUntilStopped).parse(test, words, settings);
}

void Traffic::serve(Context& context, std::uint16_t port) {
  if (server_) {
    throw std::runtime_error("it is serving already, at " + to_string(server_->address()));
  }
  apps::announce_listening(server_.emplace(context, port).address());
}

void Traffic::send(Context& context, const std::string& link, const Address& to,
                   perf::Trial trial) {
  trial.interruption = stop_.get_token();
  const auto run = [&context, to, trial] {
    try {
      return perf::run_client(context, to, trial, nullptr);
    } catch (const std::exception& error) {
      apps::tell(fmt::format("the traffic to {} has ended: {}\n", to_string(to), error.what()));
      throw;
    }
  };
  clients_.push_back({context.mode(), link, trial, std::async(std::launch::async, run)});
}

std::string Traffic::collect() {
  std::string failure;
  for (; !clients_.empty(); clients_.pop_front()) {
    Client& client = clients_.front();
    while (client.result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      pause_for(Seconds(0));
    }
    try {
      const perf::Result result = client.result.get();
      perf::Printer(client.mode, client.link, perf::Printer::Form::text)
          .print(client.trial, result);
      perf::require_intact(result);
    } catch (const std::exception& error) {
      failure = error.what();
    }
  }
  return failure;
}

void Traffic::wait() {
  if (std::ranges::contains(clients_, kUntilStopped,
                            [](const Client& each) { return each.trial.duration; })) {
    throw std::runtime_error("some traffic has no --seconds; end it with `stop`");
  }
  require_no(collect());
}

void Traffic::stop() {
  std::exchange(stop_, {}).request_stop();
  const std::string of_clients = collect();
  const std::string of_server = server_ ? server_->stop() : "";
  server_.reset();
  require_no(of_clients);
  require_no(of_server);
}

}  // namespace tern::diag
