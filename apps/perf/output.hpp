#pragma once

#include <string>
#include <utility>

#include "perf/client.hpp"

namespace tern::perf {

/// Prints each result to stdout: as a few lines of text, a row, or a line of JSON.
class Printer {
 public:
  enum class Form : std::uint8_t { text, table, json };

  Printer(Mode mode, std::string link, Form form)
      : mode_(mode), link_(std::move(link)), form_(form) {}

  void print(const Trial& trial, const Result& result);

 private:
  Mode mode_;
  std::string link_;
  Form form_;
  bool is_first_ = true;
};

/// Throws unless every message was delivered intact.
void require_intact(const Result& result);

}  // namespace tern::perf
