// The rows of each subject. They copy while an engine is paused, and write text afterwards.
#pragma once

#include "lcore/monitor/page.hpp"
#include "lcore/site.hpp"

namespace tern::lcore {

// In link_rows.cpp.
void add_ports(const Site::View& site, Page& page);
void add_queues(const Site::View& site, Page& page);
void add_lcores(const Site::View& site, Page& page);
void add_pools(const Site::View& site, Page& page);
void add_rings(const Site::View& site, Page& page);

// In worker_rows.cpp.
void add_workers(const Site::View& site, Page& page);
void add_peers(const Site::View& site, Page& page);

/// Station::pause() would also run the application's commands, on the monitor's thread.
template <class Look>
auto peek(Station& station, Look look) {
  const std::lock_guard hold(station.baton());
  return look();
}

inline bool is_of_link(const CounterField& field) {
  return field.name.starts_with("link_") || field.name.starts_with("faults_");
}

}  // namespace tern::lcore
