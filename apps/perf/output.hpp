#pragma once

#include <string>

#include "perf/client.hpp"

namespace tern::perf {

/// Prints a result to stdout, as a few lines of text or as one JSON object.
void print_result(const Trial& trial, const Result& result, Mode mode, const std::string& link,
                  bool as_json);

/// Throws unless every message was delivered intact.
void require_intact(const Result& result);

}  // namespace tern::perf
