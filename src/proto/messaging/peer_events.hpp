#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/services.hpp>

#include "mempool/flat_queue.hpp"
#include "proto/messaging/operations.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/transport/peer_table.hpp"

namespace tern::messaging {

/// Turns the starts and ends of connections into notices for the worker's peer handler.
///
/// While the application is behind, a peer has at most one event of each kind waiting, so one that
/// comes and goes takes no more memory. An event holds its peer's slot until it has been seen.
class PeerEvents {
 public:
  PeerEvents(std::size_t max_peers, PeerStates& peers, transport::PeerTable& table,
             Operations& operations)
      : waiting_(max_peers), peers_(peers), table_(table), operations_(operations) {}

  /// When they become wanted, the peers that are connected already are reported.
  void set_wanted(bool wanted);

  void handle_established(PeerState& peer) { add(peer, PeerEvent::Kind::connected); }
  void handle_ended(PeerState& peer) { add(peer, PeerEvent::Kind::down); }
  /// The worker now at the peer's address has named itself.
  void handle_instance(PeerState& peer, std::uint32_t instance);

  /// The handler has had one of this peer's events.
  void note_seen(Peer peer);
  [[nodiscard]] bool is_idle() const { return unseen_ == 0; }

 private:
  void add(PeerState& peer, PeerEvent::Kind kind);
  void give_notices();

  bool wanted_ = false;
  std::size_t unseen_ = 0;
  mem::FlatQueue<transport::Slot> waiting_;
  PeerStates& peers_;
  transport::PeerTable& table_;
  Operations& operations_;
};

}  // namespace tern::messaging
