#include "lcore/site.hpp"

#include <fmt/core.h>
#include <sodium/randombytes.h>

#include <algorithm>

#include "lcore/config_sources.hpp"
#include "lcore/eal.hpp"
#include "lcore/inline_access.hpp"
#include "lcore/mailbox.hpp"
#include "lcore/monitor/tracing.hpp"
#include "lcore/settings.hpp"
#include "pmd_glue/faulty_queue.hpp"
#include "pmd_glue/log.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern::lcore {
namespace {

class SystemRandom final : public transport::Random {
 public:
  std::uint64_t next() override {
    std::uint64_t bits = 0;
    randombytes_buf(&bits, sizeof bits);
    return bits;
  }
};

Config prepare(Config config) {
  fill_from_environment(config);
  check_settings(config.settings);
  link::check_faults(config.faults);
  config.set("log_level", std::string(config.log_level));
  ensure_eal();
  if (!config.log_level.empty()) {
    link::set_log_level(config.log_level);
  }
  return config;
}

/// Runs `use`. If it fails, says where the key's value came from.
template <class Use>
auto blaming(const Config& config, std::string_view key, Use use) {
  try {
    return use();
  } catch (const Error& error) {
    throw Error(error.status(), origin_of(config, key) + error.what());
  }
}

}  // namespace

Site::Site(const Config& config)
    : config_(prepare(config)),
      links_(blaming(config_, "link",
                     [this] { return link::open_links(config_.link, config_.settings); })),
      registered_(links_),
      lcores_(settle_mode()) {
  if (mode() == Mode::inlined) {
    caretaker_.emplace(config_.settings.caretaker_tick);
  }
  while (places_.size() < settings().engines) {
    open_station();
  }
  for (std::size_t engine = 0; engine < lcores_.size(); ++engine) {
    blaming(config_, "engine_lcore",
            [&] { leases_.emplace_back(lcores_[engine], *places_[engine].station); });
  }
  listing_.emplace(*this);
  link::log(RTE_LOG_INFO, "opened {} in {} mode", link::quoted(config_.link), to_string(mode()));
}

Site::View Site::view() {
  View view{std::unique_lock(mutex_), config_, links_, seats_, lcores_};
  for (const Place& place : places_) {
    view.stations.push_back(place.station.get());
  }
  return view;
}

void Site::set(std::string_view key, std::string_view value) {
  const std::lock_guard lock(mutex_);
  require_live(key, value);
  config_.set(key, value);
  if (key == "log_level") {
    link::set_log_level(value);
    return;
  }
  for (std::size_t place = 0; place < places_.size(); ++place) {
    const auto paused = places_[place].station->pause();
    Engine& engine = places_[place].station->engine();
    key == "faults" ? engine.set_faults(faults_of(place)) : engine.follow(settings());
  }
}

// Returns the engines' lcores, if they have any.
std::vector<unsigned> Site::settle_mode() {
  // An application that owns the port may have plans for an lcore that is idle now.
  if (mode() == Mode::inlined ||
      (mode() == Mode::automatic && !config_.engine_lcore && link::names_a_guest(config_.link))) {
    config_.mode = Mode::inlined;
    return {};
  }
  std::vector<unsigned> lcores = LcoreLease::find_spare(links_.front()->shape().socket);
  if (config_.engine_lcore) {
    std::erase(lcores, *config_.engine_lcore);
    lcores.insert(lcores.begin(), *config_.engine_lcore);
  }
  const bool enough = lcores.size() >= settings().engines;
  if (!enough && (mode() == Mode::dedicated || config_.engine_lcore)) {
    throw Error(Status::invalid_argument,
                fmt::format("dedicated mode needs an idle lcore for each engine, and has {} of {}: "
                            "give the EAL more, as with `-l 0-{}`, or use inline mode",
                            lcores.size(), settings().engines, settings().engines));
  }
  config_.mode = enough ? Mode::dedicated : Mode::inlined;
  lcores.resize(enough ? settings().engines : 0);
  return lcores;
}

Faults Site::faults_of(std::size_t place) const {
  Faults faults = config_.faults;
  faults.seed += place;
  return faults;
}

Site::Place& Site::open_station() {
  const Faults faults = faults_of(places_.size());
  std::vector<link::Link*> links;
  std::ranges::transform(links_, std::back_inserter(links), [](auto& link) { return link.get(); });
  places_.push_back({std::make_unique<Station>(
      std::make_unique<Engine>(links, faults, settings().source_ports))});
  if (caretaker_) {
    caretaker_->watch(*places_.back().station);
  }
  return places_.back();
}

Site::Place& Site::choose_place(std::uint16_t port) {
  Place& emptiest = *std::ranges::min_element(places_, {}, &Place::workers);
  if (mode() == Mode::inlined &&
      std::ranges::all_of(links_, [](const auto& link) { return link->shape().cheap_queues; })) {
    return emptiest.workers == 0 ? emptiest : open_station();
  }
  return port == 0 ? emptiest : places_[link::home_of(port, places_.size())];
}

std::vector<std::unique_lock<Baton>> Site::pause_all() {
  std::vector<std::unique_lock<Baton>> paused;
  paused.reserve(places_.size());
  for (const Place& place : places_) {
    paused.push_back(place.station->pause());
  }
  return paused;
}

void Site::register_memory(std::span<const mem::Bytes> runs) {
  const std::lock_guard lock(mutex_);
  // Pinning much memory takes long, so the engines run on meanwhile.
  RegisteredMemory::Runs mapped = registered_.map(runs);
  const auto paused = pause_all();
  registered_.publish(std::move(mapped));
}

void Site::deregister_memory(std::span<const mem::Bytes> runs) {
  const std::lock_guard lock(mutex_);
  RegisteredMemory::Runs withdrawn;
  const auto paused = pause_all();
  withdrawn = registered_.withdraw(runs);
  for (const Place& place : places_) {
    place.station->engine().recall_attachments();
    place.station->await_recall();
  }
}

void Site::attach(Seat& seat, std::uint16_t port) {
  static SystemRandom random;
  const std::lock_guard lock(mutex_);
  Place& place = choose_place(port);
  Station& station = *place.station;
  const auto paused = station.pause();
  seat.station = &station;
  seat.endpoint = &station.engine().add_endpoint({.settings = config_.settings,
                                                  .port = port,
                                                  .keys = config_.secret.keys(),
                                                  .journal = &system_journal()},
                                                 random);
  try {
    if (caretaker_) {
      adopt_thread();
      seat.access = std::make_unique<InlineAccess>(station, *seat.endpoint, *caretaker_);
    } else {
      seat.access = std::make_unique<Mailbox>(*seat.endpoint, links_.front()->shape().socket);
    }
    station.add(*seat.access);
  } catch (...) {
    station.engine().remove_endpoint(*seat.endpoint);
    throw;
  }
  seats_[seat.endpoint->options().port] = &seat;
  ++place.workers;
  station.baton().share(mode() == Mode::inlined && place.workers > 1);
}

void Site::detach(const Seat& seat) {
  const std::lock_guard lock(mutex_);
  Place& place = *std::ranges::find(places_, seat.station,
                                    [](const Place& each) { return each.station.get(); });
  const auto paused = seat.station->pause();
  const Counters totals = seat.endpoint->counters();
  link::log(RTE_LOG_INFO,
            "worker {} closed: {} messages sent, {} received; {} frames sent, {} of them resent",
            seat.endpoint->options().port, totals.messages_sent, totals.messages_received,
            totals.frames_sent, totals.retransmits);
  seats_.erase(seat.endpoint->options().port);
  seat.station->remove(seat.access.get());
  seat.station->engine().remove_endpoint(*seat.endpoint);
  --place.workers;
  seat.station->baton().share(mode() == Mode::inlined && place.workers > 1);
}

}  // namespace tern::lcore
