#include "diag/line_editor.hpp"

#include <cmdline_rdline.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <new>

#include "diag/signals.hpp"

namespace tern::diag {
namespace {

// What rdline takes a completion's result to mean.
constexpr int kNoMore = 0;
constexpr int kLineToList = 1;
constexpr int kTextToInsert = 2;

std::string shared_start(const std::vector<LineEditor::Choice>& choices) {
  std::string start = choices.empty() ? "" : choices.front().word;
  for (const LineEditor::Choice& choice : choices) {
    start.erase(std::ranges::mismatch(start, choice.word).in1, start.end());
  }
  return choices.size() == 1 && !start.empty() ? start + ' ' : start;
}

}  // namespace

LineEditor::LineEditor(Complete complete_line)
    : complete_(std::move(complete_line)),
      editor_(rdline_new([](rdline*, char shown) { return std::putchar(shown); },
                         [](rdline*, const char*, unsigned) {}, complete, this),
              rdline_free) {
  if (!editor_) {
    throw std::bad_alloc();
  }
}

// `listed` starts at 0 for Tab and at -1 for a question mark, which only lists.
int LineEditor::complete(rdline* editor, const char* line, char* out, unsigned room, int* listed) {
  const auto give = [&](const std::string& text, int meaning) {
    out[text.copy(out, room - 1)] = '\0';
    return meaning;
  };
  const std::string_view typed(line);
  const std::vector<Choice> choices =
      static_cast<LineEditor*>(rdline_get_opaque(editor))->complete_(typed);
  const std::size_t begun = typed.size() - (typed.rfind(' ') + 1);
  if (const std::string start = shared_start(choices); *listed == 0 && start.size() > begun) {
    return give(start.substr(begun), kTextToInsert);
  }
  const auto next = static_cast<std::size_t>(std::max(*listed, 0));
  if (next == choices.size()) {
    return kNoMore;
  }
  *listed = static_cast<int>(next + 1);
  const Choice& choice = choices[next];
  return give(choice.word.empty() ? choice.help : fmt::format("{:<9}{}", choice.word, choice.help),
              kLineToList);
}

std::optional<std::string> LineEditor::read(const char* prompt) {
  const RawKeys raw;
  rdline_newline(editor_.get(), prompt);
  for (int result = RDLINE_RES_SUCCESS; result != RDLINE_RES_VALIDATED;) {
    char key = 0;
    if (pause_for(Seconds(1), STDIN_FILENO)) {
      result =
          ::read(STDIN_FILENO, &key, 1) == 1 ? rdline_char_in(editor_.get(), key) : RDLINE_RES_EOF;
    }
    if (result == RDLINE_RES_EOF) {
      fmt::print("\n");
      return std::nullopt;
    }
  }
  std::string line = rdline_get_buffer(editor_.get());
  if (line.size() > 1) {
    rdline_add_history(editor_.get(), line.c_str());
  }
  return line;
}

}  // namespace tern::diag
