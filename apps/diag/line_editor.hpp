#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct rdline;  // NOLINT(readability-identifier-naming)

namespace tern::diag {

/// Reads lines from the terminal with DPDK's cmdline library, and so with testpmd's keys.
class LineEditor {
 public:
  struct Choice {
    /// The whole of the word being typed, or empty for a mere hint.
    std::string word;
    std::string help;
  };
  using Complete = std::function<std::vector<Choice>(std::string_view line)>;

  explicit LineEditor(Complete complete_line);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;

  /// Nothing at the end of the input. Throws Interrupted.
  std::optional<std::string> read(const char* prompt);

 private:
  static int complete(rdline* editor, const char* line, char* out, unsigned room, int* listed);

  Complete complete_;
  std::unique_ptr<rdline, void (*)(rdline*)> editor_;
};

}  // namespace tern::diag
