#include "lcore/site.hpp"

#include <sodium/randombytes.h>

#include <algorithm>

#include <tern/context.hpp>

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

// Checks the configuration, starts the EAL, and settles the mode and the lcore.
Config prepare(Config config) {
  check_settings(config.settings);
  link::check_faults(config.faults);
  ensure_eal();
  if (config.mode == Mode::inlined) {
    return config;
  }
  if (!config.engine_lcore) {
    config.engine_lcore = LcoreLease::find_spare();
  }
  if (!config.engine_lcore && config.mode == Mode::dedicated) {
    throw Error(Status::invalid_argument,
                "dedicated mode needs an idle lcore for its engine: give the EAL another, as with "
                "`-l 0-1`, or use inline mode");
  }
  config.mode = config.engine_lcore ? Mode::dedicated : Mode::inlined;
  return config;
}

}  // namespace

Site::Site(const Config& config)
    : config_(prepare(config)), link_(link::open_link(config_.link, config_.settings)) {
  if (mode() == Mode::inlined) {
    caretaker_.emplace(config_.settings.caretaker_tick);
  }
  open_station();
  if (mode() == Mode::dedicated) {
    lease_.emplace(config_.engine_lcore.value_or(0), *places_.front().station);
  }
}

bool Site::open_station() {
  Faults faults = config_.faults;
  faults.seed += places_.size();
  std::unique_ptr<Engine> engine = Engine::open(*link_, faults);
  if (!engine) {
    return false;
  }
  places_.push_back({std::make_unique<Station>(std::move(engine))});
  if (caretaker_) {
    caretaker_->watch(*places_.back().station);
  }
  return true;
}

Site::Place& Site::choose_place() {
  if (mode() == Mode::dedicated) {
    return places_.front();
  }
  if (const auto vacant = std::ranges::find(places_, 0, &Place::workers); vacant != places_.end()) {
    return *vacant;
  }
  return open_station() ? places_.back() : places_.front();
}

void Site::attach(Seat& seat, std::uint16_t port) {
  static SystemRandom random;
  const std::lock_guard lock(mutex_);
  Place& place = choose_place();
  Station& station = *place.station;
  const auto paused = station.pause();
  seat.station = &station;
  seat.endpoint =
      &station.engine().add_endpoint({.settings = config_.settings, .port = port}, random);
  try {
    if (caretaker_) {
      adopt_thread();
      seat.access = std::make_unique<InlineAccess>(station, *seat.endpoint, *caretaker_);
    } else {
      seat.access = std::make_unique<Mailbox>(*seat.endpoint);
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

namespace tern {

Context::Context(const Config& config) : site_(std::make_shared<lcore::Site>(config)) {}

Mode Context::mode() const noexcept {
  return site_->mode();
}

const Settings& Context::settings() const noexcept {
  return site_->settings();
}

}  // namespace tern
