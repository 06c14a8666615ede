// Ports, their queues, the engines that poll them, pools and rings.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "lcore/monitor/subjects.hpp"
#include "pmd_glue/ip.hpp"

namespace tern::lcore {
namespace {

using QueueReport = Engine::QueueReport;

std::string address_of(const Site::View& site, std::size_t rail) {
  return link::format_ip(site.links[rail]->shape().address);
}

QueueReport report_of(Station& station, std::size_t rail) {
  return peek(station, [&] { return station.engine().report(rail); });
}

void add_traffic(std::vector<Field>& fields, const QueueReport& report) {
  fields.insert(fields.end(), {{"frames_waiting", report.frames_waiting},
                               {"frames_in_total", report.frames_in},
                               {"frames_out_total", report.frames_out},
                               {"dropped_overrun_total", report.overruns}});
  for (const CounterField& field : counter_fields()) {
    if (const std::string_view prefix = "link_"; is_of_link(field)) {
      const std::string_view name =
          field.name.substr(field.name.starts_with(prefix) ? prefix.size() : 0);
      fields.push_back({fmt::format("{}_total", name), report.counters.*field.value});
    }
  }
}

}  // namespace

void add_ports(const Site::View& site, Page& page) {
  for (std::size_t rail = 0; rail < site.links.size(); ++rail) {
    if (!page.wants(rail)) {
      continue;
    }
    const link::Link::Health health = site.links[rail]->health();
    QueueReport sum{.overruns = health.overruns};
    for (Station* station : site.stations) {
      sum.add(report_of(*station, rail));
    }
    std::vector<Field> fields{{"address", address_of(site, rail)},
                              {"device", health.device},
                              {"state", health.has_carrier ? "up" : "down"},
                              {"frame_bytes", site.links[rail]->shape().traits.max_frame},
                              {"queues", site.stations.size()}};
    add_traffic(fields, sum);
    fields.insert(fields.end(), {{"dropped_no_mbuf_total", health.no_mbuf},
                                 {"dropped_device_receive_total", health.receive_errors},
                                 {"dropped_device_send_total", health.send_errors}});
    page.add(rail, 0, fields);
  }
}

void add_queues(const Site::View& site, Page& page) {
  for (std::size_t engine = 0; engine < site.stations.size(); ++engine) {
    for (std::size_t rail = 0; rail < site.links.size(); ++rail) {
      if (page.wants(engine, rail)) {
        std::vector<Field> fields{{"address", address_of(site, rail)},
                                  {"engine", std::to_string(engine)}};
        add_traffic(fields, report_of(*site.stations[engine], rail));
        page.add(engine, rail, fields);
      }
    }
  }
}

void add_lcores(const Site::View& site, Page& page) {
  for (std::size_t engine = 0; engine < site.stations.size(); ++engine) {
    if (!page.wants(engine)) {
      continue;
    }
    Station& station = *site.stations[engine];
    QueueReport sum;
    const Station::Load load = peek(station, [&] {
      for (std::size_t rail = 0; rail < site.links.size(); ++rail) {
        sum.add(station.engine().report(rail));
      }
      return station.load();
    });
    page.add(engine, 0,
             {{"engine", std::to_string(engine)},
              {"lcore", site.lcores.empty() ? "inline" : std::to_string(site.lcores[engine])},
              {"workers", load.workers},
              {"polls_total", station.polls()},
              {"turns_total", load.turns},
              {"busy_turns_total", load.busy_turns},
              {"frames_in_total", sum.frames_in},
              {"frames_out_total", sum.frames_out}});
  }
}

void add_pools(const Site::View& site, Page& page) {
  using mem::Census;
  if (!page.first_wanted(0)) {
    return;
  }
  Census census;
  {
    // All at once, since engines hand mbufs to each other.
    std::vector<std::unique_lock<Baton>> holds;
    holds.reserve(site.stations.size());
    for (Station* station : site.stations) {
      holds.emplace_back(station->baton());
    }
    for (Station* station : site.stations) {
      station->engine().count_mbufs(census);
    }
  }
  for (std::size_t index = 0; const auto& [pool, account] : census.settle()) {
    page.add(0, index++,
             {{"pool", pool->name},
              {"size", account.size},
              {"free", account.size - account.in_use},
              {"in_device", account.held[Census::in_device]},
              {"receiving", account.held[Census::receiving]},
              {"sending", account.held[Census::sending]},
              {"in_rings", account.held[Census::in_rings]},
              {"lent", account.held[Census::lent]},
              {"attached", account.held[Census::attached]},
              {"elsewhere", account.elsewhere}});
  }
}

void add_rings(const Site::View& site, Page& page) {
  const auto add = [&](std::size_t major, const std::string& owner, const mem::RingLevels& rings) {
    for (std::size_t index = 0; const mem::RingLevel& ring : rings) {
      page.add(major, index++,
               {{"owner", owner}, {"ring", ring.role}, {"size", ring.size}, {"used", ring.used}});
    }
  };
  for (std::size_t rail = 0; rail < site.links.size(); ++rail) {
    add(rail, address_of(site, rail), site.links[rail]->rings());
  }
  for (const auto& [port, seat] : site.seats) {
    if (page.first_wanted(kMaxRails + port)) {
      add(kMaxRails + port, to_string(site.address(port)), seat->access->rings());
    }
  }
}

}  // namespace tern::lcore
