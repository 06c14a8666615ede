#include "diag/top.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>

#include "diag/show.hpp"

namespace tern::diag {
namespace {

constexpr std::size_t kMostLcores = 4;
constexpr char kControlC = 3;

/// What changed in one interval.
struct Interval {
  [[nodiscard]] std::string rate(std::uint64_t count) const {
    double per_second = static_cast<double>(count) / length.count();
    std::size_t unit = 0;
    for (; per_second >= 999.5 && unit < 3; ++unit) {
      per_second /= 1000;
    }
    return fmt::format("{:.3g}{}", per_second, std::array{"", "k", "M", "G"}.at(unit));
  }
  [[nodiscard]] std::string rate(const Row& row, std::string_view name) const {
    return rate(row.number(name));
  }

  Seconds length;
  std::map<std::string, Rows> rows{};
};

class Sampler {
 public:
  explicit Sampler(Process& process) : process_(process) { next(); }

  Interval next() {
    const Clock::time_point now = Clock::now();
    Interval interval{now - std::exchange(taken_at_, now)};
    for (const char* subject : {"port", "lcore", "worker", "peer"}) {
      const Rows rows = process_.rows(subject);
      interval.rows[subject] = baseline_.since(subject, rows);
      baseline_.remember(subject, rows);
    }
    return interval;
  }

 private:
  Process& process_;
  Baseline baseline_;
  Clock::time_point taken_at_;
};

std::string list_drops(const Interval& interval) {
  std::map<std::string_view, std::uint64_t> drops;
  for (const auto& [subject, rows] : interval.rows) {
    for (const Row& row : rows) {
      for (const Field& field : row.fields) {
        const bool is_drop =
            field.name.starts_with("dropped_") || field.name == "faults_lost_total";
        if (is_drop && row.number(field.name) != 0) {
          drops[short_name(field)] += row.number(field.name);
        }
      }
    }
  }
  Lines items;
  for (const auto& [reason, count] : drops) {
    items.push_back(printable(fmt::format("{} {}", reason, interval.rate(count))));
  }
  return items.empty() ? "none" : fmt::to_string(fmt::join(items, ", "));
}

Lines port_lines(const Interval& interval) {
  std::vector<Lines> cells{{"PORT", "DEVICE", "STATE", "IN/s", "OUT/s"}};
  for (const Row& row : interval.rows.at("port")) {
    cells.push_back({std::string(row.text("address")), std::string(row.text("device")),
                     std::string(row.text("state")), interval.rate(row, "frames_in_total"),
                     interval.rate(row, "frames_out_total")});
  }
  return tabulate(cells);
}

// Equals go by their ids, so that they keep their places from one screen to the next.
void put_highest_first(Rows& rows, auto rank) {
  std::ranges::sort(rows, [&](const Row& left, const Row& right) {
    return std::pair(rank(right), std::string_view(left.id)) <
           std::pair(rank(left), std::string_view(right.id));
  });
}

Lines lcore_lines(const Interval& interval) {
  Rows rows = interval.rows.at("lcore");
  put_highest_first(rows, [](const Row& row) { return row.number("frames_in_total"); });
  std::vector<Lines> cells{{"ENGINE", "LCORE", "WORKERS", "POLLS/s", "IN/s", "OUT/s"}};
  for (const Row& row : std::span(rows).first(std::min(rows.size(), kMostLcores))) {
    cells.push_back({std::string(row.text("engine")), std::string(row.text("lcore")),
                     std::to_string(row.number("workers")),
                     interval.rate(row.number("polls_total") + row.number("turns_total")),
                     interval.rate(row, "frames_in_total"),
                     interval.rate(row, "frames_out_total")});
  }
  return tabulate(cells);
}

// Those in trouble first, and then the busiest.
Lines peer_lines(const Interval& interval) {
  Rows rows = interval.rows.at("peer");
  put_highest_first(rows, [](const Row& row) {
    return std::tuple(row.text("limit") == "link", percent_resent(row) + percent_missing(row),
                      row.number("frames_sent_total") + row.number("frames_received_total"),
                      row.text("state") != "ended");
  });
  std::vector<Lines> cells{
      {"LOCAL", "PEER", "LIMIT", "OUT/s", "RESENT", "IN/s", "MISSING", "RTT/us"}};
  for (const Row& row : rows) {
    cells.push_back({cell_of(row, "local"), cell_of(row, "peer"), cell_of(row, "limit"),
                     interval.rate(row, "frames_sent_total"), cell_of(row, "resent"),
                     interval.rate(row, "frames_received_total"), cell_of(row, "missing"),
                     cell_of(row, "rtt_us")});
  }
  return tabulate(cells);
}

Lines view_of(const std::string& name, const Interval& interval) {
  const auto sum = [&](std::string_view field) {
    std::uint64_t total = 0;
    for (const Row& row : interval.rows.at("worker")) {
      total += row.number(field);
    }
    return total;
  };
  Lines lines{fmt::format("{}: connections {}, messages/s {} in and {} out", name,
                          sum("connections"), interval.rate(sum("messages_received_total")),
                          interval.rate(sum("messages_sent_total"))),
              "drops/s: " + list_drops(interval)};
  for (const Lines& part : {port_lines(interval), lcore_lines(interval), peer_lines(interval)}) {
    lines.emplace_back();
    lines.append_range(part);
  }
  return lines;
}

/// The terminal's alternate screen.
class Screen {
 public:
  Screen() { put("\x1b[?1049h\x1b[?25l"); }
  ~Screen() { put("\x1b[?25h\x1b[?1049l"); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  static void draw(Lines lines) {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    const std::size_t height = size.ws_row > 1 ? size.ws_row - 1U : 23;
    const std::size_t hidden = lines.size() - std::min(lines.size(), height);
    lines.resize(height);
    lines.push_back(hidden != 0 ? fmt::format("{} more lines; q quits", hidden) : "q quits");
    for (std::string& line : lines) {
      line = line.substr(0, size.ws_col != 0 ? size.ws_col - 1U : 79) + "\x1b[K";
    }
    put(fmt::format("\x1b[H{}", fmt::join(lines, "\n")).c_str());
  }

  /// Returns false if the user has had enough.
  static bool wait_until(Clock::time_point time) {
    while (pause_for(time - Clock::now(), STDIN_FILENO)) {
      if (char key = 0; read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == kControlC) {
        return false;
      }
    }
    return true;
  }

 private:
  static void put(const char* text) {
    std::ignore = std::fputs(text, stdout);
    std::ignore = std::fflush(stdout);
  }

  RawKeys raw_;
};

}  // namespace

void run_top(Process& process, Seconds interval, std::size_t count) {
  Sampler sampler(process);
  if (count != 0 || isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    for (std::size_t shown = 0; shown != count || count == 0; ++shown) {
      pause_for(interval);
      fmt::print("{}\n\n", fmt::join(view_of(process.name(), sampler.next()), "\n"));
    }
    return;
  }
  const Screen screen;
  for (Seconds wait = std::min(interval, Seconds(0.2));
       Screen::wait_until(Clock::now() + std::chrono::duration_cast<Clock::duration>(wait));
       wait = interval) {
    Screen::draw(view_of(process.name(), sampler.next()));
  }
}

}  // namespace tern::diag
