#pragma once

#include <string>

#include "diag/finder.hpp"
#include "diag/process.hpp"

namespace tern::diag {

/// Another process, reached through rte_telemetry.
class Attached final : public Process {
 public:
  explicit Attached(const TelemetrySocket& socket);

  [[nodiscard]] std::string name() const override { return name_; }
  Rows rows(std::string_view subject) override;
  void start_capture(const std::string& path, const CaptureLimits& limits) override;
  Row stop_capture() override;
  void set_log_level(const std::string& level);

 private:
  TelemetrySocket socket_;
  std::string name_;
};

}  // namespace tern::diag
