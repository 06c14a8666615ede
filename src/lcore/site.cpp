#include "lcore/site.hpp"

#include <fmt/core.h>
#include <sodium/randombytes.h>

#include <algorithm>

#include "lcore/config_sources.hpp"
#include "lcore/eal.hpp"
#include "lcore/inline_access.hpp"
#include "lcore/mailbox.hpp"
#include "lcore/settings.hpp"
#include "pmd_glue/faulty_queue.hpp"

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
  ensure_eal();
  return config;
}

}  // namespace

Site::Site(const Config& config)
    : config_(prepare(config)),
      links_(link::open_links(config_.link, config_.settings)),
      registered_(links_) {
  const std::vector<unsigned> lcores = settle_mode();
  if (mode() == Mode::inlined) {
    caretaker_.emplace(config_.settings.caretaker_tick);
  }
  while (places_.size() < settings().engines) {
    open_station();
  }
  for (std::size_t engine = 0; engine < lcores.size(); ++engine) {
    leases_.emplace_back(lcores[engine], *places_[engine].station);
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

Site::Place& Site::open_station() {
  Faults faults = config_.faults;
  faults.seed += places_.size();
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
  seat.endpoint = &station.engine().add_endpoint(
      {.settings = config_.settings, .port = port, .keys = config_.secret.keys()}, random);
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
  ++place.workers;
  station.baton().share(mode() == Mode::inlined && place.workers > 1);
}

void Site::detach(const Seat& seat) {
  const std::lock_guard lock(mutex_);
  Place& place = *std::ranges::find(places_, seat.station,
                                    [](const Place& each) { return each.station.get(); });
  const auto paused = seat.station->pause();
  seat.station->remove(seat.access.get());
  seat.station->engine().remove_endpoint(*seat.endpoint);
  --place.workers;
  seat.station->baton().share(mode() == Mode::inlined && place.workers > 1);
}

}  // namespace tern::lcore
