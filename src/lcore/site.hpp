#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <tern/config.hpp>

#include "lcore/access.hpp"
#include "lcore/caretaker.hpp"
#include "lcore/engine_lcore.hpp"
#include "lcore/station.hpp"
#include "pmd_glue/link.hpp"

namespace tern::lcore {

/// What a Context and its workers share: the link, its stations, and the threads that turn them.
///
/// Dedicated workers share one station. An inline worker gets its own while the link has queues
/// to give, and after that takes turns at the first.
class Site {
 public:
  /// Throws Error.
  explicit Site(const Config& config);

  [[nodiscard]] Mode mode() const { return config_.mode; }
  [[nodiscard]] const Settings& settings() const { return config_.settings; }
  [[nodiscard]] Address address() const { return link_->shape().address; }

  /// One worker's place, for as long as this exists.
  class Seat {
   public:
    /// Throws Error.
    Seat(Site& site, std::uint16_t port) : site_(site) { site.attach(*this, port); }
    ~Seat() { site_.detach(*this); }
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;

    Station* station = nullptr;
    messaging::Endpoint* endpoint = nullptr;
    std::unique_ptr<Access> access;

   private:
    Site& site_;
  };

 private:
  struct Place {
    std::unique_ptr<Station> station;
    std::size_t workers = 0;
  };

  void attach(Seat& seat, std::uint16_t port);
  void detach(const Seat& seat);
  bool open_station();
  Place& choose_place();

  Config config_;
  std::unique_ptr<link::Link> link_;
  std::mutex mutex_;
  std::vector<Place> places_;
  // Last, so that the threads stop first.
  std::optional<Caretaker> caretaker_;
  std::optional<LcoreLease> lease_;
};

}  // namespace tern::lcore
