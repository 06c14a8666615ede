#include "diag/show.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace tern::diag {
namespace {

constexpr std::size_t kLineWidth = 80;

const std::map<std::string_view, Lines>& summaries() {
  static const std::map<std::string_view, Lines> columns{
      {"port", {"address", "device", "state", "frame_bytes", "frames_in", "frames_out"}},
      {"queues", {"address", "engine", "frames_in", "frames_out", "frames_waiting"}},
      {"lcore",
       {"engine", "lcore", "workers", "polls", "turns", "busy_turns", "frames_in", "frames_out"}},
      {"worker", {"worker", "engine", "connections", "unpolled", "eager_bytes_held"}},
      {"peer", {"local", "peer", "limit", "sent", "resent", "received", "missing", "rtt_us"}},
      {"pool", {"pool", "size", "free", "in_device", "elsewhere"}},
      {"ring", {"owner", "ring", "size", "used"}}};
  return columns;
}

std::string text_of(const Field& field) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, field.value);
}

double percent(std::uint64_t part, std::uint64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
}

bool is_news(const Row& row, const Field& field, std::string_view subject) {
  if (subject == "peer" && field.name.ends_with(kTotal)) {
    return false;
  }
  return field.name.ends_with(kTotal) || subject == "pool"
             ? row.number(field.name) != 0
             : field.name == "cause" && !row.text("cause").empty();
}

void print_others(const Row& row, std::string_view subject, const Lines& columns) {
  std::string line;
  const auto flush = [&] {
    if (!line.empty()) {
      fmt::print("    {}\n", printable(std::exchange(line, {})));
    }
  };
  for (const Field& field : row.fields) {
    if (is_news(row, field, subject) && !std::ranges::contains(columns, short_name(field))) {
      const std::string item = fmt::format("{} {}", short_name(field), text_of(field));
      if (line.size() + item.size() + 6 > kLineWidth) {
        flush();
      }
      line += (line.empty() ? "" : ", ") + item;
    }
  }
  flush();
}

}  // namespace

double percent_resent(const Row& peer) {
  return percent(peer.number("retransmits_total"), peer.number("frames_sent_total"));
}

double percent_missing(const Row& peer) {
  const std::uint64_t skipped = peer.number("frames_skipped_total");
  const std::uint64_t missing = skipped - std::min(skipped, peer.number("frames_late_total"));
  return percent(missing, missing + peer.number("frames_received_total"));
}

std::string cell_of(const Row& row, std::string_view column) {
  if (const std::string_view worker = row.text("worker"); column == "local") {
    return std::string(worker.substr(worker.rfind(':') + 1));
  }
  if (column == "limit") {
    return std::string(row.text(row.text("state") == "connected" ? "limit" : "state"));
  }
  if (column == "sent" || column == "received") {
    return std::to_string(row.number(fmt::format("frames_{}_total", column)));
  }
  if (column == "resent" || column == "missing") {
    return fmt::format("{:.2f}%", column == "resent" ? percent_resent(row) : percent_missing(row));
  }
  if (column == "rtt_us") {
    return fmt::format("{:.1f}", static_cast<double>(row.number("rtt_ns")) / 1e3);
  }
  const auto found = std::ranges::find(row.fields, column, short_name);
  return found != row.fields.end() ? text_of(*found) : "";
}

void show_summary(std::string_view subject, const Rows& rows) {
  const auto columns = summaries().find(subject);
  if (columns == summaries().end() || rows.empty()) {
    show_whole(rows);
    return;
  }
  std::vector<Lines> cells{columns->second};
  for (const Row& row : rows) {
    Lines& line = cells.emplace_back();
    for (const std::string& column : columns->second) {
      line.push_back(cell_of(row, column));
    }
  }
  const Lines lines = tabulate(cells);
  fmt::print("{}\n", lines.front());
  for (std::size_t index = 0; index < rows.size(); ++index) {
    fmt::print("{}\n", lines[index + 1]);
    print_others(rows[index], subject, columns->second);
  }
}

void show_whole(const Rows& rows) {
  if (rows.empty()) {
    fmt::print("none\n");
  }
  for (const Row& row : rows) {
    fmt::print("{}", &row != &rows.front() ? "\n" : "");
    for (const Field& field : row.fields) {
      fmt::print("{:<24} {}\n", printable(short_name(field)), printable(text_of(field)));
    }
  }
}

}  // namespace tern::diag
