#include "diag/prometheus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

#include "diag/table.hpp"

namespace tern::diag {
namespace {

// These change, so as labels of every metric they would break each series up.
constexpr std::array<std::string_view, 3> kStates{"state", "limit", "cause"};

std::string labels_of(const Row& row, bool with_states) {
  std::ostringstream labels;
  for (const Field& field : row.fields) {
    const auto* text = std::get_if<std::string>(&field.value);
    if (text != nullptr && (with_states || !std::ranges::contains(kStates, field.name))) {
      labels << (labels.tellp() != 0 ? "," : "") << printable(field.name) << '='
             << std::quoted(printable(*text));
    }
  }
  return labels.str();
}

void add_subject(std::string& out, std::string_view subject, const Rows& rows) {
  Lines labels;
  out += fmt::format("# TYPE tern_{}_info gauge\n", subject);
  for (const Row& row : rows) {
    labels.push_back(labels_of(row, false));
    out += fmt::format("tern_{}_info{{{}}} 1\n", subject, labels_of(row, true));
  }
  for (const Field& field : rows.front().fields) {
    if (!std::holds_alternative<std::uint64_t>(field.value)) {
      continue;
    }
    std::string name = printable(fmt::format("tern_{}_{}", subject, field.name));
    const bool is_time = name.ends_with("_ns");
    if (is_time) {
      name.replace(name.size() - 2, 2, "seconds");
    }
    out += fmt::format("# TYPE {} {}\n", name, name.ends_with(kTotal) ? "counter" : "gauge");
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::uint64_t value = rows[index].number(field.name);
      out += fmt::format(
          "{}{{{}}} {}\n", name, labels[index],
          is_time ? fmt::to_string(static_cast<double>(value) / 1e9) : fmt::to_string(value));
    }
  }
}

}  // namespace

// All or nothing, so that a collector never takes a part for the whole.
void print_metrics(Process& process) {
  std::string out;
  for (const char* subject : kSubjects) {
    if (const Rows rows = process.rows(subject); !rows.empty()) {
      add_subject(out, subject, rows);
    }
  }
  fmt::print("{}", out);
}

}  // namespace tern::diag
