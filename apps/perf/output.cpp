#include "perf/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "common/tool.hpp"

namespace tern::perf {
namespace {

using Json = nlohmann::ordered_json;
using Baseline = BareLink::Baseline;

double median_baseline(const Result& result) {
  std::vector<Baseline> sorted = result.baselines;
  std::ranges::sort(sorted, {}, &Baseline::figure);
  return sorted[sorted.size() / 2].figure;
}

double latency(const Result& result, double fraction) {
  return 2 * result.round_trips.quantile(fraction);
}

double side_stream_rate(const Result& result) {
  return static_cast<double>(result.side_stream_bytes) * 8 / 1e9 / result.elapsed.count();
}

void print_json(const Trial& trial, const Result& result, Mode mode, const std::string& link) {
  const Plan& plan = trial.plan;
  Json json{{"mode", to_string(mode)},
            {"link", link},
            {"api", kApiNames.at(static_cast<std::size_t>(plan.api))},
            {"size", plan.size},
            {"window", plan.window_to_each()},
            {"peers", trial.peers * plan.connections()},
            {"nat", plan.aliases != 0},
            {"sent", result.sent},
            {"delivered", result.delivered},
            {"corrupt", result.corrupt},
            {"retransmits", result.retransmits},
            {"interrupted", result.interrupted}};
  if (plan.test == Test::lat) {
    json["half_rtt_p50_us"] = result.round_trips.quantile(0.5);
    json["half_rtt_p99_us"] = result.round_trips.quantile(0.99);
    json["half_rtt_p999_us"] = result.round_trips.quantile(0.999);
    json["half_rtt_mean_us"] = result.round_trips.mean();
  } else {
    json["mmsg_per_s"] = headline(Test::rate, plan.size, result);
    json["gbit_per_s"] = headline(Test::bw, plan.size, result);
  }
  if (plan.beside_stream != 0) {
    json["stream_gbit_per_s"] = side_stream_rate(result);
  }
  if (trial.load != 0) {
    json["load_per_s"] = trial.load;
    json["latency_p50_us"] = latency(result, 0.5);
    json["latency_p99_us"] = latency(result, 0.99);
    json["latency_p999_us"] = latency(result, 0.999);
  }
  for (const CounterField& field : counter_fields()) {
    json["counters"][std::string(field.name)] = result.counters.*field.value;
  }
  if (!result.rounds.empty()) {
    json["rounds"] = result.rounds;
    for (const Baseline& baseline : result.baselines) {
      json["bare"].push_back({{"half_rtt_us", baseline.half_rtt_us}, {"figure", baseline.figure}});
    }
  }
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_text(const Trial& trial, const Result& result, Mode mode, const std::string& link) {
  const Plan& plan = trial.plan;
  fmt::print("{}, {} B, window {}, {} mode, {}\n", kApiNames.at(static_cast<std::size_t>(plan.api)),
             plan.size, plan.window_to_each(), to_string(mode), link);
  if (plan.test == Test::lat) {
    const Histogram& times = result.round_trips;
    fmt::print("half round trip: p50 {:.3f} us, p99 {:.3f} us, p99.9 {:.3f} us, mean {:.3f} us\n",
               times.quantile(0.5), times.quantile(0.99), times.quantile(0.999), times.mean());
  } else {
    fmt::print("{:.4g} M messages/s, {:.2f} Gb/s\n", headline(Test::rate, plan.size, result),
               headline(Test::bw, plan.size, result));
  }
  if (plan.beside_stream != 0) {
    fmt::print("the stream beside it: {:.2f} Gb/s\n", side_stream_rate(result));
  }
  if (trial.load != 0) {
    fmt::print("latency at {:g} offered a second: p50 {:.2f} us, p99 {:.2f} us, p99.9 {:.2f} us\n",
               trial.load, latency(result, 0.5), latency(result, 0.99), latency(result, 0.999));
  }
  if (!result.rounds.empty()) {
    constexpr std::array kUnits{"us half round trip", "M messages/s", "Gb/s of frames"};
    fmt::print("bare link, median: {:.3f} {}\n", median_baseline(result),
               kUnits.at(static_cast<std::size_t>(plan.test)));
  }
  if (trial.zero_copy) {
    fmt::print("bytes attached {}, copied {}\n", result.counters.bytes_attached,
               result.counters.bytes_copied);
  }
  fmt::print("sent {}, delivered {}, corrupt {}, frames resent {}\n", result.sent, result.delivered,
             plan.verify != 0 ? std::to_string(result.corrupt) : "not checked", result.retransmits);
}

void print_row(const Trial& trial, const Result& result, bool with_heading) {
  const Plan& plan = trial.plan;
  std::vector<std::pair<std::string, double>> cells;
  if (plan.test != Test::lat) {
    cells = {{"M messages/s", headline(Test::rate, plan.size, result)},
             {"Gb/s", headline(Test::bw, plan.size, result)}};
  }
  if (plan.test == Test::lat || trial.load != 0) {
    for (const double fraction : {0.5, 0.99, 0.999}) {
      const bool halves = plan.test == Test::lat;
      cells.emplace_back(
          fmt::format("{}p{:g} us", halves ? "half " : "", 100 * fraction),
          halves ? result.round_trips.quantile(fraction) : latency(result, fraction));
    }
  }
  if (plan.beside_stream != 0) {
    cells.emplace_back("stream Gb/s", side_stream_rate(result));
  }
  if (!result.rounds.empty()) {
    cells.emplace_back("bare link", median_baseline(result));
  }
  std::string heading = fmt::format("{:>11} {:>6} {:>8}", "bytes", "window", "resent");
  std::string row =
      fmt::format("{:>11} {:>6} {:>8}", plan.size, plan.window_to_each(), result.retransmits);
  for (const auto& [name, value] : cells) {
    heading += fmt::format(" {:>13}", name);
    row += fmt::format(" {:>13.5g}", value);
  }
  fmt::print("{}{}\n", with_heading ? heading + "\n" : "", row);
}

}  // namespace

void Printer::print(const Trial& trial, const Result& result) {
  if (form_ == Form::table) {
    print_row(trial, result, std::exchange(is_first_, false));
  } else {
    (form_ == Form::json ? print_json : print_text)(trial, result, mode_, link_);
  }
  apps::flush_output();
}

void require_intact(const Result& result) {
  if (result.delivered != result.sent || result.corrupt != 0) {
    throw std::runtime_error(fmt::format("of {} messages, {} were delivered and {} were corrupt",
                                         result.sent, result.delivered, result.corrupt));
  }
}

}  // namespace tern::perf
