#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/line_editor.hpp"

namespace tern::diag {

using Words = std::vector<std::string>;

struct Command {
  std::string name;
  /// Such as "FILE [BYTES]". It decides how many may be given: any number with "...".
  std::string arguments;
  std::string help;
  /// Throws if it fails.
  std::function<void(const Words&)> run;
  /// What the first argument completes to.
  Words choices{};
};

/// Runs commands from a script or a prompt. It adds `help` and `quit`.
class Shell {
 public:
  explicit Shell(std::vector<Command> commands);
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  /// Runs every line, and returns how many failed. An empty path is stdin. Throws if it cannot be
  /// read, or on a signal.
  std::size_t run_script(const std::string& path);
  /// Stdin must be a terminal.
  void run_prompt();

 private:
  [[nodiscard]] std::vector<LineEditor::Choice> completions(std::string_view line) const;
  void run_line(const std::string& line);
  bool try_line(const std::string& line, const std::string& place);
  void print_help(const Words& names) const;
  [[nodiscard]] const Command& find(const std::string& name) const;

  std::vector<Command> commands_;
  bool quitting_ = false;
};

}  // namespace tern::diag
