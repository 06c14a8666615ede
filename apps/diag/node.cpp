#include "diag/node.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diag/commands.hpp"
#include "diag/path.hpp"

namespace tern::diag {
namespace {

constexpr double kMostPings = 1e6;

}  // namespace

Node::Node(const apps::Tool& tool)
    : config_(tool.config()), port_(tool.port_or(kDefaultPort)), peer_(tool.peer()) {
  context();
}

Context& Node::context() {
  return context_ ? *context_ : context_.emplace(config_);
}

Worker& Node::worker() {
  return worker_ ? *worker_ : worker_.emplace(context());
}

void Node::start(Words words) {
  const std::string mode = words.front();
  words.erase(words.begin());
  if ((mode == "echo" || mode == "sink") && words.empty()) {
    traffic_.serve(context(), port_);
    return;
  }
  const auto options =
      std::ranges::find_if(words, [](auto& word) { return word.starts_with('-'); });
  if (const auto trial = Traffic::plan(mode, {options, words.end()}, config_.settings)) {
    const Address to = only_address({words.begin(), options});
    echo_once(worker(), to);
    traffic_.send(context(), config_.link, to, *trial);
  }
}

Address Node::only_address(const Words& words) {
  if (words.size() > 1) {
    throw std::runtime_error("give one address, and options as tern-perf takes them");
  }
  if (!words.empty()) {
    peer_ = Address::parse(words.front());
  }
  if (!peer_) {
    throw std::runtime_error("give an address: A.B.C.D[:PORT] or [IPv6][:PORT]");
  }
  return *peer_;
}

// A key that sizes memory or picks a device takes a new context.
void Node::set(const std::string& key, const std::string& value) {
  Config changed = config_;
  changed.set(key, value);
  if (std::ranges::contains(kLiveKeys, key)) {
    context().set(key, value);
  } else if (traffic_.is_running()) {
    throw std::runtime_error(fmt::format("{} cannot change under traffic; `stop` first", key));
  } else {
    worker_.reset();
    try {
      context_.emplace(changed);
    } catch (const Error&) {
      context();
      throw;
    }
    fmt::print("the context was opened anew\n");
  }
  config_ = changed;
}

std::vector<Command> Node::commands() {
  Words keys;
  for (const Config::Entry& entry : config_.describe()) {
    keys.emplace_back(entry.key);
  }
  const auto connect = [this](const Words& words) {
    const Address to = only_address(words);
    fmt::print("connected to {} in {:.0f} us\n", to_string(to),
               1e6 * echo_once(worker(), to).count());
  };
  const auto send_pings = [this](const Words& words) {
    const auto count = static_cast<std::size_t>(number_at(words, 1, 5, 1, kMostPings));
    ping(worker(), only_address({words.begin(), words.begin() + (words.empty() ? 0 : 1)}), count,
         words.size() > 2 ? parse_size(words[2]) : 32);
  };
  return {{"connect", "ADDRESS", "Connect to any Tern worker, and make it the default address",
           connect},
          {"ping", "[ADDRESS [COUNT [BYTES]]]", "Time round trips to any Tern worker", send_pings},
          {"check", "[ADDRESS]", "Try the link, the neighbour, the handshake and the MTU in turn",
           [this](const Words& words) { check_path(context(), only_address(words)); }},
          {"start",
           "MODE [ADDRESS] [OPTION...]",
           "Serve: echo, sink. Send: echo, flood, incast, verified; add --help",
           [this](const Words& words) { start(words); },
           {"echo", "sink", "flood", "incast", "verified"}},
          {"wait", "", "Wait for traffic that has --seconds, and print its results",
           [this](const Words&) { traffic_.wait(); }},
          {"stop", "", "End all traffic, and print its results",
           [this](const Words&) { traffic_.stop(); }},
          {"set", "KEY [VALUE]",
           "Change a setting, as in `set faults loss=0.01`; `set faults` ends them",
           [this](const Words& words) { set(words[0], words.size() > 1 ? words[1] : ""); }, keys}};
}

}  // namespace tern::diag
