#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "perf/nat.hpp"
#include "perf/plan.hpp"

namespace tern::perf {

/// The `user` of operations that belong to no place in a window.
inline constexpr std::uint64_t kNoPlace = UINT64_MAX;

/// A plan's connections, which take turns at the places in its window. It opens and closes all but
/// the first.
class Connections {
 public:
  /// Throws.
  Connections(Worker& worker, Peer first, const Plan& plan, std::size_t places)
      : Connections(worker, first) {
    for (; count_ < plan.connections(); ++count_) {
      peers_.push_back(worker.connect(alias_of(worker.address_of(first), count_)));
    }
    while (peers_.size() < places) {
      peers_.push_back(peers_[peers_.size() - count_]);
    }
  }
  ~Connections() {
    for (const Peer alias : all().subspan(1)) {
      std::ignore = worker_.close(alias, CloseMode::force, kNoPlace);
    }
  }
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  [[nodiscard]] Peer operator[](std::size_t place) const { return peers_[place]; }
  [[nodiscard]] std::span<const Peer> all() const { return std::span(peers_).first(count_); }

 private:
  // Once this has run, so will the destructor.
  Connections(Worker& worker, Peer first) : worker_(worker), peers_{first} {}

  Worker& worker_;
  std::vector<Peer> peers_;
  std::size_t count_ = 1;
};

}  // namespace tern::perf
