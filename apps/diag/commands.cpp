#include "diag/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <tern/config.hpp>

#include "diag/prometheus.hpp"
#include "diag/show.hpp"
#include "diag/top.hpp"

namespace tern::diag {
namespace {

constexpr double kDay = 86400;

bool mentions(const Row& row, const std::string& text) {
  return text == "all" || std::ranges::any_of(row.fields, [&](const Field& field) {
           const std::string_view value = row.text(field.name);
           return value == text || value.starts_with(text + ':') ||
                  value.starts_with('[' + text + ']');
         });
}

void show(Process& process, const Baseline& cleared, const Words& words) {
  const std::string& subject = words[0];
  if (subject == "metrics") {
    print_metrics(process);
    return;
  }
  if (!std::ranges::contains(kSubjects, subject)) {
    throw std::runtime_error(fmt::format("show takes {} or metrics", fmt::join(kSubjects, ", ")));
  }
  Rows rows = cleared.since(subject, process.rows(subject));
  if (words.size() == 1) {
    show_summary(subject, rows);
    return;
  }
  std::erase_if(rows, [&](const Row& row) { return !mentions(row, words[1]); });
  if (rows.empty() && words[1] != "all") {
    throw std::runtime_error(fmt::format("no {} matches \"{}\"", subject, words[1]));
  }
  show_whole(rows);
}

void clear(Process& process, Baseline& cleared, const Words& words) {
  if (words[0] != "stats") {
    throw std::runtime_error("write: clear stats");
  }
  for (const char* subject : {"port", "queues", "lcore", "worker", "peer"}) {
    cleared.remember(subject, process.rows(subject));
  }
}

void capture(Process& process, const Words& words) {
  if (words == Words{"stop"}) {
    show_whole({process.stop_capture()});
    return;
  }
  if (words[0] != "start" || words.size() == 1) {
    throw std::runtime_error(
        "write: capture start FILE [PACKET_BYTES [FILE_BYTES]], or capture stop");
  }
  CaptureLimits limits;
  limits.packet_bytes = words.size() > 2 ? parse_size(words[2]) : limits.packet_bytes;
  limits.file_bytes = words.size() > 3 ? parse_size(words[3]) : limits.file_bytes;
  process.start_capture(std::filesystem::absolute(words[1]), limits);
}

}  // namespace

double number_at(const Words& words, std::size_t index, double otherwise, double least,
                 double most) {
  if (index >= words.size()) {
    return otherwise;
  }
  const std::string_view word = words[index];
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc{} || end != word.end() || !(number >= least && number <= most)) {
    throw std::runtime_error(
        fmt::format("\"{}\" is not a number from {} to {}", word, least, most));
  }
  return number;
}

std::vector<Command> looking_commands(Process& process, Baseline& cleared) {
  Words subjects(kSubjects.begin(), kSubjects.end());
  subjects.emplace_back("metrics");
  return {{"show", "SUBJECT [ADDRESS|all]",
           "Show port, queues, lcore, worker, peer, pool, ring, config, capture or metrics",
           [&](const Words& words) { show(process, cleared, words); }, subjects},
          {"clear",
           "stats",
           "Make `show` count from now; the process's own counters go on",
           [&](const Words& words) { clear(process, cleared, words); },
           {"stats"}},
          {"top", "[SECONDS [COUNT]]", "Show rates, with the peers in trouble first, until q",
           [&](const Words& words) {
             run_top(process, Seconds(number_at(words, 0, 1, 0.01, kDay)),
                     static_cast<std::size_t>(number_at(words, 1, 0, 1, 1e9)));
           }},
          {"capture",
           "start|stop [FILE [PACKET_BYTES [FILE_BYTES]]]",
           "Write every link's packets to a new pcapng file, of at most 1G by default",
           [&](const Words& words) { capture(process, words); },
           {"start", "stop"}},
          {"sleep", "SECONDS", "Do nothing for that long",
           [](const Words& words) { pause_for(Seconds(number_at(words, 0, 0, 0, kDay))); }}};
}

}  // namespace tern::diag
