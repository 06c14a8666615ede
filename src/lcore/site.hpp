#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <tern/config.hpp>

#include "lcore/access.hpp"
#include "lcore/caretaker.hpp"
#include "lcore/engine_lcore.hpp"
#include "lcore/monitor/registry.hpp"
#include "lcore/registered_memory.hpp"
#include "lcore/station.hpp"
#include "pmd_glue/link.hpp"

namespace tern::lcore {

/// What a Context and its workers share: the links, their stations, and the threads that turn them.
///
/// There is a station for each engine, and a worker's port decides which is its home. But if queues
/// are cheap, each inline worker gets a station of its own.
class Site {
 public:
  /// Throws Error.
  explicit Site(const Config& config);

  [[nodiscard]] Mode mode() const { return config_.mode; }
  [[nodiscard]] const Settings& settings() const { return config_.settings; }
  [[nodiscard]] Address address() const { return links_.front()->shape().address; }
  [[nodiscard]] const link::Links& links() const { return links_; }

  /// As Context's calls of the same names.
  void set(std::string_view key, std::string_view value);
  void register_memory(std::span<const mem::Bytes> runs);
  void deregister_memory(std::span<const mem::Bytes> runs);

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

  /// No worker comes or goes while one of these exists.
  struct View {
    [[nodiscard]] Address address(std::uint16_t port) const {
      return {links.front()->shape().address.ip, port};
    }

    std::unique_lock<std::mutex> lock;
    const Config& config;
    const link::Links& links;
    const std::map<std::uint16_t, const Seat*>& seats;
    /// Of each engine, if they are dedicated.
    const std::vector<unsigned>& lcores;
    std::vector<Station*> stations{};
  };
  [[nodiscard]] View view();

 private:
  struct Place {
    std::unique_ptr<Station> station;
    std::size_t workers = 0;
  };

  void attach(Seat& seat, std::uint16_t port);
  void detach(const Seat& seat);
  std::vector<unsigned> settle_mode();
  [[nodiscard]] Faults faults_of(std::size_t place) const;
  Place& open_station();
  Place& choose_place(std::uint16_t port);
  [[nodiscard]] std::vector<std::unique_lock<Baton>> pause_all();

  Config config_;
  link::Links links_;
  RegisteredMemory registered_;
  std::mutex mutex_;
  std::vector<Place> places_;
  std::map<std::uint16_t, const Seat*> seats_;
  std::vector<unsigned> lcores_;
  // Last, so that the threads stop first.
  std::optional<Caretaker> caretaker_;
  std::deque<LcoreLease> leases_;
  std::optional<Listing> listing_;
};

}  // namespace tern::lcore
