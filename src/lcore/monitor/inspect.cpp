#include <algorithm>
#include <array>

#include <tern/monitor.hpp>

#include "lcore/monitor/registry.hpp"
#include "lcore/monitor/subjects.hpp"
#include "pmd_glue/capture.hpp"
#include "pmd_glue/log.hpp"
#include "pmd_glue/spelling.hpp"

namespace tern {
namespace {

using namespace lcore;

void add_config(const Site::View& site, Page& page) {
  std::vector<Field> fields;
  Config config = site.config;
  config.log_level = link::log_level();
  for (const Config::Entry& entry : config.describe()) {
    fields.push_back({std::string(entry.key), entry.value});
  }
  page.add(0, 0, fields);
}

// In the order of kSubjects, whose last belongs to no context.
constexpr std::array kAdders{add_ports, add_queues, add_lcores, add_workers,
                             add_peers, add_pools,  add_rings,  add_config};
static_assert(kAdders.size() + 1 == kSubjects.size());

}  // namespace

std::vector<Row> inspect(std::string_view subject, std::string_view after, std::size_t most) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(kSubjects, subject) - kSubjects.begin());
  if (index == kSubjects.size()) {
    const std::vector<std::string> known(kSubjects.begin(), kSubjects.end());
    throw Error(Status::invalid_argument, link::unknown_name("subject", subject, known));
  }
  Page page(after, most);
  if (index == kAdders.size()) {
    const std::optional<Row> row = link::capture::describe();
    return row && page.wants(0) ? std::vector{*row} : std::vector<Row>();
  }
  Listing::for_each([&](std::uint32_t number, Site& site) {
    page.enter_context(number);
    kAdders.at(index)(site.view(), page);
  });
  return page.take();
}

}  // namespace tern
