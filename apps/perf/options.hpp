#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/tool.hpp"
#include "perf/client.hpp"

namespace tern::perf {

/// The options that say what traffic to send. Every mistake throws.
class TrialOptions {
 public:
  explicit TrialOptions(Seconds by_default = Seconds(1)) : seconds_(by_default.count()) {}

  void add_to(CLI::App& command, Test test);
  /// Once the command is parsed: a trial for each size.
  std::vector<Trial> plan(Test test, const Settings& settings);

  /// Both steps, for words that are only these options. A later one beats an earlier. With --help,
  /// it only prints that.
  std::optional<Trial> parse(Test test, std::vector<std::string> words, const Settings& settings);

 private:
  void complete_trial(const Plan& given, const Settings& settings);

  Trial trial_;
  std::vector<std::uint64_t> sizes_;
  std::uint64_t window_ = 0;
  std::size_t peers_ = 1;
  double seconds_;
  std::string api_ = "tag";
  bool verify_ = false;
  bool cold_ = false;
  bool nat_ = false;
  bool beside_stream_ = false;
};

}  // namespace tern::perf
