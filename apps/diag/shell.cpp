#include "diag/shell.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iomanip>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <system_error>

#include "common/tool.hpp"
#include "diag/signals.hpp"
#include "diag/table.hpp"

namespace tern::diag {
namespace {

constexpr std::size_t kLongestLine = 8192;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

Words split(const std::string& line) {
  Words words;
  std::istringstream stream(line);
  for (std::string word; (stream >> std::ws).peek() != '#' && stream.good();) {
    if (!(stream >> std::quoted(word))) {
      throw std::runtime_error("a quote is not closed");
    }
    words.push_back(word);
  }
  return words;
}

bool takes(const Command& command, std::size_t count) {
  const std::string& usage = command.arguments;
  return count >= split(usage.substr(0, usage.find('['))).size() &&
         (count <= split(usage).size() || usage.contains("..."));
}

// A byte at a time, so that a signal is seen while a pipe is silent.
std::optional<std::string> read_line(int input) {
  std::string line;
  for (char next = 0; next != '\n'; line += next) {
    while (!pause_for(Seconds(1), input)) {
    }
    const ssize_t count = read(input, &next, 1);
    if (count < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot read the script");
    }
    if (count == 0) {
      return line.empty() ? std::nullopt : std::optional(line);
    }
    if (next == 0 || line.size() == kLongestLine) {
      apps::usage_error("the script must be text in UTF-8, with lines of under 8 KiB");
    }
  }
  return line;
}

}  // namespace

Shell::Shell(std::vector<Command> commands) : commands_(std::move(commands)) {
  commands_.push_back(
      {"quit", "", "End; so does Ctrl-D", [this](const Words&) { quitting_ = true; }});
  Command help{"help", "[COMMAND]", "List the commands. Tab completes, and the arrows recall",
               [this](const Words& names) { print_help(names); }};
  std::ranges::transform(commands_, std::back_inserter(help.choices), &Command::name);
  commands_.push_back(help);
}

const Command& Shell::find(const std::string& name) const {
  const auto found = std::ranges::find(commands_, name, &Command::name);
  if (found == commands_.end()) {
    throw std::runtime_error(fmt::format("there is no command \"{}\"; `help` lists them", name));
  }
  return *found;
}

void Shell::print_help(const Words& names) const {
  for (const Command& each : names.empty() ? std::span(commands_) : std::span(&find(names[0]), 1)) {
    fmt::print("{} {}\n    {}\n", each.name, each.arguments, each.help);
    if (!each.choices.empty() && !names.empty()) {
      fmt::print("    {}\n", fmt::join(each.choices, " "));
    }
  }
}

void Shell::run_line(const std::string& line) {
  Words words = split(line);
  if (words.empty()) {
    return;
  }
  const Command& command = find(words.front());
  words.erase(words.begin());
  if (!takes(command, words.size())) {
    throw std::runtime_error(fmt::format("write: {} {}", command.name, command.arguments));
  }
  command.run(words);
  apps::flush_output();
}

bool Shell::try_line(const std::string& line, const std::string& place) {
  try {
    run_line(line);
    return true;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    std::ignore = std::fflush(stdout);
    apps::tell(printable(place + error.what()) + "\n");
    return false;
  }
}

std::size_t Shell::run_script(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      path.empty() ? nullptr : std::fopen(path.c_str(), "re"), std::fclose);
  if (!path.empty() && !file) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  }
  std::size_t failures = 0;
  for (std::size_t number = 1; !quitting_; ++number) {
    std::optional<std::string> line = read_line(file ? fileno(file.get()) : STDIN_FILENO);
    if (!line) {
      break;
    }
    line->erase(0, line->starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    failures += try_line(*line, fmt::format("{}:{}: ", file ? path : "stdin", number)) ? 0U : 1U;
  }
  return failures;
}

void Shell::run_prompt() {
  LineEditor editor([this](std::string_view line) { return completions(line); });
  while (!quitting_) {
    try {
      const std::optional<std::string> line = editor.read("tern> ");
      quitting_ = !line;
      try_line(line.value_or(""), "error: ");
    } catch (const Interrupted& interruption) {
      quitting_ = interruption.ends_all;
      fmt::print("\n");
    }
  }
}

std::vector<LineEditor::Choice> Shell::completions(std::string_view line) const {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  const std::string_view name = line.substr(0, line.find(' '));
  const std::string_view rest =
      line.substr(std::min(line.find_first_not_of(' ', name.size()), line.size()));
  std::vector<LineEditor::Choice> found;
  for (const Command& command : commands_) {
    if (name == line && command.name.starts_with(name)) {
      found.push_back({command.name, command.help});
    } else if (command.name == name) {
      for (const std::string& choice : command.choices) {
        if (choice.starts_with(rest)) {
          found.push_back({choice, ""});
        }
      }
      if (found.empty()) {
        found.push_back({"", fmt::format("{} {}", command.name, command.arguments)});
      }
    }
  }
  return found;
}

}  // namespace tern::diag
