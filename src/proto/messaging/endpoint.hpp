#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <tern/address.hpp>
#include <tern/counters.hpp>
#include <tern/operations.hpp>

#include "proto/messaging/claims.hpp"
#include "proto/messaging/command.hpp"
#include "proto/messaging/flusher.hpp"
#include "proto/messaging/handlers.hpp"
#include "proto/messaging/peer_events.hpp"
#include "proto/messaging/remote_memory.hpp"
#include "proto/messaging/sequencer.hpp"
#include "proto/messaging/stream_reader.hpp"
#include "proto/messaging/tags.hpp"
#include "proto/transport/transport.hpp"

namespace tern::messaging {

/// Something for the endpoint to do that has no completion.
struct Action {
  enum class Kind : std::uint8_t {
    /// `subject` is an Addressee's request.
    cancel,
    cancel_unmatched,
    fence,
    /// `subject` is a Claim.
    decline,
    /// `subject` is the ticket of a call whose handler has gone.
    refuse_call,
    peer_event_seen,
  };

  [[nodiscard]] bool cancels() const { return kind <= Kind::cancel_unmatched; }

  Kind kind;
  std::uint64_t subject;
  Peer peer = kAnyPeer;
};

/// One worker's whole protocol state, used by one thread at a time. It only routes: operations to
/// the services (endpoint.cpp), and the transport's events to them (endpoint_events.cpp).
///
/// The caller checks arguments, and keeps within `max_operations`.
class Endpoint final : transport::Listener, Canceller {
 public:
  Endpoint(const transport::Options& options, transport::Scheduler& scheduler,
           transport::Random& random, MbufAllowance& allowance);

  struct Connected {
    Status status = Status::ok;
    Peer peer{};
  };
  /// `invalid_argument` means that no rail has the address's IP version.
  Connected connect(const Address& address);

  void send(std::span<const Send> burst);
  /// Returns how many were taken: fewer than all only when `max_injects` are queued.
  std::size_t inject(std::span<const Send> burst);
  void receive(std::span<const Receive> burst);

  enum class Start : std::uint8_t {
    running,
    /// Its completion is in `immediate`, and will not be queued.
    completed,
    /// It was to be copied, and `max_injects` are queued.
    no_room,
  };
  /// `immediate` may be null. A flush of kAnyPeer needs a reservation. A close of kAnyPeer closes
  /// the endpoint, once, and its completion is the last in the queue.
  Start start(const Command& command, Completion* immediate);
  /// The fast path of start(). Returns the connection to schedule, or null if it did nothing.
  transport::Connection* pack_at_once(const Command& command);
  /// Any thread may call this.
  [[nodiscard]] bool reserve_flush_of_all() { return flusher_.reserve_flush_of_all(); }

  void act(const Action& action);
  /// The worker has dispatched `arrivals` more, and is done with these holds.
  void take_back(std::size_t arrivals, std::span<void* const> holds);

  void set_handler_known(HandlerId id, bool known) { handlers_.set_known(id, known); }
  void want_peer_events(bool wanted) { events_.set_wanted(wanted); }
  /// Nothing when there are too many.
  std::optional<MemoryKind> add_memory_kind(const Copier& copier);
  std::optional<Key> add_region(const Layout& memory, Rights rights,
                                std::optional<Key> wanted = {});
  [[nodiscard]] bool is_free(Key key) const { return remote_memory_.is_free(key); }
  bool remove_region(Key key);
  void recall_attachments() { transport_.recall_attachments(); }

  /// Fetches what a message to its first peer needs. Each part is on a page of its own, so for one
  /// worker of a crowd they would miss the caches and the TLB one after another.
  void prefetch() const {
    operations_.prefetch_next();
    transport_.prefetch_shared();
    prefetch_peer(0);
  }

  /// Whether its peers' state is too much to stay in a core's own cache.
  [[nodiscard]] bool is_crowded() const { return connections_ > kPeersInCache; }
  /// Fetches the peers of those frames that are its own, together and not one miss after another.
  void prefetch(std::span<const Incoming> datagrams) const;

  void handle(const Incoming& datagram) {
    lender_.set_frame(&datagram);
    transport_.handle(datagram);
    lender_.set_frame(nullptr);
  }

  [[nodiscard]] mem::FlatQueue<Completion>& completions() { return operations_.completions(); }
  [[nodiscard]] mem::FlatQueue<Notice>& notices() { return operations_.notices(); }
  [[nodiscard]] std::size_t reports_ready() { return completions().size() + notices().size(); }

  /// Only its status() may be called from other threads.
  [[nodiscard]] const transport::PeerTable& peer_table() const { return transport_.peers(); }
  [[nodiscard]] std::string explain(Status status, Peer peer) const {
    return transport_.explain(status, peer);
  }
  [[nodiscard]] const transport::Options& options() const { return transport_.options(); }
  /// The settings that size memory must be as they were.
  void follow(const Settings& settings);
  [[nodiscard]] Counters counters() const;
  [[nodiscard]] const PeerStates& peers() const { return peers_; }
  [[nodiscard]] std::size_t connections() const { return connections_; }
  /// Finding attachments takes a look at every peer.
  void count_mbufs(mem::Census& census, bool has_attachments) const;
  [[nodiscard]] std::size_t queued_injects() const { return operations_.detached(); }
  /// Pooled objects of every kind; none are left once it is closed and all is taken and given back.
  [[nodiscard]] std::size_t objects_in_use() const;

 private:
  static constexpr std::size_t kPeersInCache = 32;

  void prefetch_peer(transport::Slot slot) const {
    transport_.prefetch(slot);
    mem::prefetch(peers_[slot]);
  }

  void on_opening(transport::Slot slot) override;
  void on_established(transport::Slot slot, std::uint32_t first_sent,
                      std::uint32_t first_received) override;
  void on_instance(transport::Slot slot, std::uint32_t instance) override;
  bool on_records(transport::Slot slot, mem::Bytes records) override;
  void on_acked(transport::Slot slot) override;
  bool on_writable(transport::Slot slot, std::size_t frames) override;
  void on_ended(transport::Slot slot, Status cause) override;
  void cancel(Operation& operation, Status status) override;

  bool handle_records(PeerState& peer, mem::Bytes records);
  bool handle_paid(PeerState& peer, wire::Record& record);
  bool handle_free(PeerState& peer, const wire::Record& record);
  bool accept_in_turn(PeerState& peer, const wire::Record& record);
  bool accept_message(PeerState& peer, const wire::Record& record);

  [[nodiscard]] PeerState* find(Peer peer) const;
  [[nodiscard]] Status status_as_source(Peer peer) const;
  [[nodiscard]] const Copier* copier_for(const Layout& layout) const;
  Start start_whole(const Command& command, Completion* immediate);
  Start start_copied(const Command& command);
  void fail_to_start(Operation& operation, const Command& command);
  bool describe(Operation& operation, const Command& command) const;
  void route(Operation& operation, const Command& command);
  void route_control(Operation& operation, CloseMode mode);
  void close_all(CloseMode mode, Operation& close);
  void finish_closing_if_done();

  Counters counters_;
  PeerStates peers_;
  transport::Transport transport_;
  Stash stash_;
  Operations operations_;
  Sender sender_;
  Sequencer sequencer_;
  Puller puller_;
  Intake intake_;
  Claims claims_;
  Lender lender_;
  Flusher flusher_;
  StreamReader streams_;
  Tags tags_;
  Handlers handlers_;
  RemoteMemory remote_memory_;
  PeerEvents events_;
  transport::Random& random_;
  std::size_t connections_ = 0;
  /// The close of the whole endpoint, while it waits for connections to end.
  Operation* closing_ = nullptr;
  mem::StableVector<Copier> copiers_;
};

}  // namespace tern::messaging
