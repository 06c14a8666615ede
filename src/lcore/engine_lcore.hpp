#pragma once

#include <vector>

#include "lcore/station.hpp"

namespace tern::lcore {

/// While this exists, an EAL lcore turns the station. An lcore can serve many stations, and goes
/// back to the EAL after the last.
class LcoreLease {
 public:
  /// The lcores that are idle or already run engines: those on the NUMA node `socket` first, and
  /// the highest-numbered first.
  static std::vector<unsigned> find_spare(int socket);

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
