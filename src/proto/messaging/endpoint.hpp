#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <tern/address.hpp>
#include <tern/counters.hpp>
#include <tern/operations.hpp>

#include "proto/messaging/flusher.hpp"
#include "proto/messaging/operation.hpp"
#include "proto/messaging/peer_state.hpp"
#include "proto/messaging/receiver.hpp"
#include "proto/messaging/sender.hpp"
#include "proto/transport/transport.hpp"

namespace tern::messaging {

/// One worker's whole protocol state, used by one thread at a time. Operations and frames come in;
/// completions come out here, and frames through the Scheduler.
///
/// The caller checks buffers, and keeps within `max_operations`.
class Endpoint final : transport::Listener {
 public:
  Endpoint(const transport::Options& options, transport::Scheduler& scheduler,
           transport::Random& random);

  struct Connected {
    Status status = Status::ok;
    Peer peer{};
  };
  Connected connect(const Address& address);

  void send(std::span<const Send> burst);
  /// Returns how many were taken: fewer than all only when `max_injects` are queued.
  std::size_t inject(std::span<const Send> burst);
  void receive(std::span<const Receive> burst);
  /// A flush of kAnyPeer needs a reservation, which any thread may make.
  [[nodiscard]] bool reserve_flush_of_all() { return flusher_.reserve_flush_of_all(); }
  void flush(Peer peer, std::uint64_t user);
  /// With kAnyPeer, closes the endpoint, once: that completion is the last of all.
  void close(Peer peer, CloseMode mode, std::uint64_t user);

  void handle(const Incoming& datagram) { transport_.handle(datagram); }

  [[nodiscard]] std::size_t completions_ready() const { return operations_.finished(); }
  std::size_t take_completions(std::span<Completion> out) {
    return operations_.take_completions(out);
  }

  /// Only its status() may be called from other threads.
  [[nodiscard]] const transport::PeerTable& peer_table() const { return transport_.peers(); }
  [[nodiscard]] std::string explain(Status status, Peer peer) const {
    return transport_.explain(status, peer);
  }
  [[nodiscard]] const transport::Options& options() const { return transport_.options(); }
  [[nodiscard]] Counters counters() const;
  [[nodiscard]] std::size_t queued_injects() const { return sender_.queued_injects(); }
  /// Pooled objects of every kind; none are left once it is closed and its completions are taken.
  [[nodiscard]] std::size_t objects_in_use() const;

 private:
  void on_opening(transport::Slot slot) override;
  void on_established(transport::Slot slot, std::uint32_t first_sent,
                      std::uint32_t first_received) override;
  bool on_records(transport::Slot slot, mem::Bytes records) override;
  void on_acked(transport::Slot slot) override;
  bool on_writable(transport::Slot slot, std::size_t frames) override;
  void on_ended(transport::Slot slot, Status cause) override;

  bool handle_unordered(PeerState& peer, const wire::Record& record);
  [[nodiscard]] PeerState* find(Peer peer) const;
  [[nodiscard]] Status status_as_source(Peer peer) const;
  Operation& start_control(OperationKind kind, Peer peer, std::uint64_t user);
  void close_all(CloseMode mode, Operation& close);
  void finish_closing_if_done();

  Counters counters_;
  Operations operations_;
  PeerStates peers_;
  transport::Transport transport_;
  Sender sender_;
  Flusher flusher_;
  std::size_t connections_ = 0;
  /// The close of the whole endpoint, while it waits for connections to end.
  Operation* closing_ = nullptr;
  Receiver receiver_;
};

}  // namespace tern::messaging
