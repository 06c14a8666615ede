#pragma once

#include <optional>

#include "lcore/station.hpp"

namespace tern::lcore {

/// While this exists, an EAL lcore turns the station. An lcore can serve many stations, and goes
/// back to the EAL after the last.
class LcoreLease {
 public:
  /// The highest-numbered lcore that is idle or already runs engines.
  static std::optional<unsigned> find_spare();

  /// Throws Error.
  LcoreLease(unsigned lcore, Station& station);
  ~LcoreLease();
  LcoreLease(const LcoreLease&) = delete;
  LcoreLease& operator=(const LcoreLease&) = delete;

 private:
  unsigned lcore_;
  Station& station_;
};

}  // namespace tern::lcore
