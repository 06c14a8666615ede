#pragma once

#include <cstddef>
#include <vector>

#include <tern/operations.hpp>

namespace tern::perf {

/// The peer of each place in a window, at which a plan's connections take turns.
inline std::vector<Peer> by_place(std::vector<Peer> connections, std::size_t places) {
  for (std::size_t turn = 0; connections.size() < places; ++turn) {
    connections.push_back(connections[turn]);
  }
  return connections;
}

}  // namespace tern::perf
