#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tern/monitor.hpp>

namespace tern::diag {

using Rows = std::vector<Row>;

/// A process to look into: this one, or with attached.hpp another. Every failure throws.
class Process {
 public:
  virtual ~Process() = default;

  [[nodiscard]] virtual std::string name() const { return "tern-diag"; }
  virtual Rows rows(std::string_view subject) { return inspect(subject); }
  virtual void start_capture(const std::string& path, const CaptureLimits& limits) {
    tern::start_capture(path, limits);
  }
  virtual Row stop_capture() { return tern::stop_capture(); }
};

inline constexpr std::string_view kTotal = "_total";

/// The field's name, without kTotal.
std::string_view short_name(const Field& field);

/// Remembers rows, so that totals can be counted from then.
class Baseline {
 public:
  void remember(const std::string& subject, const Rows& rows);
  [[nodiscard]] Rows since(const std::string& subject, Rows rows) const;

 private:
  std::map<std::pair<std::string, std::string>, Row> rows_;
};

}  // namespace tern::diag
