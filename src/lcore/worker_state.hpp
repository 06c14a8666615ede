#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <tern/worker.hpp>

#include "lcore/dispatcher.hpp"
#include "lcore/idler.hpp"
#include "lcore/inline_access.hpp"
#include "lcore/requests.hpp"
#include "lcore/site.hpp"

namespace tern::lcore {

/// The application's side of a worker. Worker's calls work on it directly: worker.cpp has its life
/// and its progress, and worker_operations.cpp checks and starts operations.
class WorkerState {
 public:
  WorkerState(std::shared_ptr<Site> of_site, std::uint16_t port);
  ~WorkerState();
  WorkerState(const WorkerState&) = delete;
  WorkerState& operator=(const WorkerState&) = delete;

  /// Whether a new message can go to `peer`.
  [[nodiscard]] Status check_open(Peer peer) const {
    return closing ? Status::closed : peers.status(peer);
  }

  /// Whether `peer` is kAnyPeer or a handle of this worker's, connected or not.
  [[nodiscard]] Status check_known(Peer peer) const {
    if (closing) [[unlikely]] {
      return Status::closed;
    }
    return peer == kAnyPeer || peers.status(peer) != Status::invalid_peer ? Status::ok
                                                                          : Status::invalid_peer;
  }

  [[nodiscard]] bool is_sound(const Layout& layout, bool receiving) const {
    if (layout.is_plain()) [[likely]] {
      return layout.count <= wire::kLongestData && (layout.base != nullptr || layout.count == 0);
    }
    return std::to_underlying(layout.memory) <= memory_kinds &&
           messaging::measure(layout, receiving).has_value();
  }

  [[gnu::always_inline]] Access::Start start(const messaging::Command& command, bool may_pack,
                                             Completion* immediate) {
    if (!may_pack) {
      return access.start(command, immediate);
    }
    if (direct != nullptr && direct->pack_behind(command)) [[likely]] {
      return Access::Start::running;
    }
    // A copy, so that the command above can live in registers.
    return access.start(messaging::Command(command), immediate);
  }

  Access::Polled poll(std::span<Completion> out, bool waiting);
  /// Polls until `done(polled)` holds, and returns the last poll, or until `timeout` has passed.
  template <class Done>
  Access::Polled wait(std::span<Completion> out, Duration timeout, Done done);
  Completion close(CloseMode mode);
  void disarm();
  Key register_region(const Target& memory, Rights rights, std::optional<Key> wanted);

  /// Holds the engine still, with everything posted so far carried out.
  [[nodiscard]] std::unique_lock<Baton> pause() const { return seat.station->pause(); }
  [[nodiscard]] messaging::Endpoint& endpoint() const { return *seat.endpoint; }

  std::shared_ptr<Site> site;
  Site::Seat seat;
  std::unique_ptr<Access> tracer;
  Access& access;
  /// The same, if it is one.
  InlineAccess* direct = dynamic_cast<InlineAccess*>(&access);
  const transport::PeerTable& peers;
  /// How many more operations may be outstanding.
  std::size_t room;
  bool closing = false;
  bool closed = false;
  bool armed = false;
  std::size_t memory_kinds = 0;
  std::atomic<bool> woken{false};
  Idler idler;
  Requests requests;
  Dispatcher dispatcher;

 private:
  Access::Polled take_leftovers(std::span<Completion> out);

  Completion result_of_close_;
  /// Completions that came during the close.
  std::deque<Completion> leftovers_;
};

}  // namespace tern::lcore
