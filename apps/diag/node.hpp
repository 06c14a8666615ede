#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/tool.hpp"
#include "diag/shell.hpp"
#include "diag/traffic.hpp"

namespace tern::diag {

/// tern-diag's own context, and the commands that use it.
class Node {
 public:
  explicit Node(const apps::Tool& tool);

  std::vector<Command> commands();
  /// Stops the traffic, and throws if it failed.
  void finish() { traffic_.stop(); }

 private:
  Context& context();
  Worker& worker();
  /// With no word, the latest address.
  Address only_address(const Words& words);

  void start(Words words);
  void set(const std::string& key, const std::string& value);

  Config config_;
  std::uint16_t port_;
  std::optional<Address> peer_;
  std::optional<Context> context_;
  std::optional<Worker> worker_;
  Traffic traffic_;
};

}  // namespace tern::diag
