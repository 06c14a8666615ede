#pragma once

#include <cstddef>
#include <optional>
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

  /// The settings that size memory must be as they were.
  void follow(const Settings& settings);

  /// From now on, hellos from new peers are refused.
  void stop_accepting() { accepting_ = false; }

  /// A sentence that names the peer and the cause.
  [[nodiscard]] std::string explain(Status status, Peer peer) const;

  /// The slot that a frame names, if that exists. Nothing else is checked.
  [[nodiscard]] std::optional<Slot> peek_slot(mem::Bytes frame) const {
    if (frame.size() < sizeof(wire::Header)) {
      return std::nullopt;
    }
    const Slot slot = slot_in(mem::load<std::uint64_t>(&frame[offsetof(wire::Header, connection)]));
    return slot < connections_.size() ? std::optional(slot) : std::nullopt;
  }
  void prefetch(Slot slot) const {
    peers_.prefetch(slot);
    mem::prefetch(connections_[slot]);
  }
  void prefetch_shared() const {
    mem::prefetch(host_);
    host_.send_frames.prefetch_next();
  }

  [[nodiscard]] Connection& connection(Slot slot) const { return connections_[slot]; }
  [[nodiscard]] PeerTable& peers() { return peers_; }
  [[nodiscard]] const PeerTable& peers() const { return peers_; }
  [[nodiscard]] const Options& options() const { return host_.options; }
  [[nodiscard]] std::size_t buffers_in_use() const {
    return host_.send_frames.in_use() + host_.bitmaps.in_use() + host_.path_sets.in_use() +
           host_.controls.in_use() + (host_.sealer != nullptr ? host_.sealer->awake() : 0);
  }

 private:
  static Slot slot_in(std::uint64_t id_or_label) {
    return id_or_label & ((1U << PeerTable::kSlotBits) - 1);
  }
  [[nodiscard]] Connection* find_by_slot(std::uint64_t id_or_label) const;
  [[nodiscard]] Connection* find_by_id(std::uint64_t id) const;
  [[nodiscard]] Connection* find_by_label(std::uint64_t label) const;
  [[nodiscard]] Connection* find_by_address(const Address& address) const;
  void handle_with_secret(const Incoming& datagram);
  void dispatch(const wire::Frame& frame, const Incoming& datagram);
  void handle_irregular(const wire::Frame& frame, const Incoming& datagram);
  void handle_unclaimed(const wire::Header& header, const Incoming& datagram);
  void handle_reset(const wire::Header& header, const Address& from);

  /// Calls `send(route)` for an address that may never answer. Such answers leave peers' control
  /// frames their room in the batch.
  template <class Send>
  void answer_stranger(const Incoming& datagram, Send send) {
    const std::uint8_t rail = host_.scheduler.arrival_rail();
    TransmitBatch& batch = host_.scheduler.batch(rail);
    if (batch.has_room_for_strangers() &&
        send(Route{
            .to = datagram.from, .from_port = options().port, .rail = rail, .to_stranger = true})) {
      batch.frames().back().answer(datagram);
    }
  }

  // In transport_handshake.cpp.
  void handle_handshake(const wire::Frame& frame, const Incoming& datagram);
  void handle_hello(const wire::Header& header, const wire::Offer& offer, const Incoming& datagram);
  void answer_hello(const wire::Header& hello, const wire::Offer& theirs, const Incoming& datagram,
                    wire::Refusal refusal);
  [[nodiscard]] bool shares_version(const wire::Greeting& greeting) const;

  PeerTable peers_;
  Host host_;
  mem::StableVector<Connection> connections_;
  Random& random_;
  bool accepting_ = true;
};

}  // namespace tern::transport
