#pragma once

#include <cstddef>
#include <string>

#include <tern/address.hpp>

#include "mempool/datagram.hpp"
#include "mempool/object_pool.hpp"
#include "proto/transport/connection.hpp"
#include "proto/transport/host.hpp"
#include "proto/transport/peer_table.hpp"

namespace tern::transport {

/// One worker's connections: checks each frame, finds its connection, and answers handshakes.
class Transport {
 public:
  Transport(const Options& options, Scheduler& scheduler, Random& random, Listener& listener,
            Counters& counters);
  /// Ends the connections that are left, without telling their peers or the listener.
  ~Transport();
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  void handle(const Incoming& datagram);

  /// Opens a connection to `address` unless there is one. Null when every slot is held.
  Connection* connect(const Address& address, std::uint8_t rail);

  /// Asks the links for every buffer that they may still be reading.
  void recall_attachments();

  /// From now on, hellos from new peers are refused.
  void stop_accepting() { accepting_ = false; }

  /// A sentence that names the peer and the cause.
  [[nodiscard]] std::string explain(Status status, Peer peer) const;

  [[nodiscard]] Connection& connection(Slot slot) const { return connections_[slot]; }
  [[nodiscard]] PeerTable& peers() { return peers_; }
  [[nodiscard]] const PeerTable& peers() const { return peers_; }
  [[nodiscard]] const Options& options() const { return host_.options; }
  [[nodiscard]] std::size_t buffers_in_use() const {
    return host_.send_frames.in_use() + host_.bitmaps.in_use() + host_.path_sets.in_use() +
           host_.controls.in_use();
  }

 private:
  [[nodiscard]] Connection* find_by_slot(std::uint64_t id_or_label) const;
  [[nodiscard]] Connection* find_by_id(std::uint64_t id) const;
  [[nodiscard]] Connection* find_by_label(std::uint64_t label) const;
  [[nodiscard]] Connection* find_by_address(const Address& address) const;
  void handle_irregular(const wire::Frame& frame, const Address& from);
  void handle_handshake(const wire::Frame& frame, const Address& from);
  void handle_hello(const wire::Header& header, const wire::Offer& offer, const Address& from);
  void handle_reset(const wire::Header& header, const Address& from);
  [[nodiscard]] Route route_back(const Address& from) const {
    return {.to = from, .from_port = options().port, .rail = host_.scheduler.arrival_rail()};
  }
  void answer_hello(const wire::Header& hello, const wire::Greeting& theirs, const Address& from,
                    wire::Refusal refusal);
  [[nodiscard]] bool shares_version(const wire::Greeting& greeting) const;

  PeerTable peers_;
  Host host_;
  mem::StableVector<Connection> connections_;
  Random& random_;
  bool accepting_ = true;
};

}  // namespace tern::transport
