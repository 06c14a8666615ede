#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_set>

#include "fabric/peers.hpp"
#include "fabric/reporter.hpp"
#include "fabric/transfer.hpp"

namespace tern::fabric {

/// A worker. endpoint.cpp has its life and its completions; messages.cpp, accesses.cpp and
/// atomics.cpp turn each family's calls into the worker's.
class Endpoint final : public Object<Endpoint, fid_ep>, Feeder {
 public:
  /// Among the flags of a call such as fi_inject, whose success is never reported.
  static constexpr std::uint64_t kSilent = std::uint64_t{1} << 63U;

  Endpoint(Domain& domain, const fi_info& info, void* context);
  ~Endpoint() override;

  int bind(::fid* other, std::uint64_t flags);
  int control(int command, void* argument);

  /// For calls that take no flags.
  [[nodiscard]] std::uint64_t transmit_flags() const { return transmit_flags_; }
  [[nodiscard]] std::uint64_t receive_flags() const { return receive_flags_; }

  // `family` is FI_MSG or FI_TAGGED.
  ssize_t send(std::uint64_t family, const fi_msg_tagged& message, std::uint64_t flags);
  ssize_t receive(std::uint64_t family, const fi_msg_tagged& message, std::uint64_t flags);

  /// `way` is FI_READ or FI_WRITE.
  ssize_t access(std::uint64_t way, const fi_msg_rma& message, std::uint64_t flags);
  /// `result` is null unless it fetches.
  ssize_t apply(const Atomic& operation, void* result, fi_addr_t to, const fi_rma_iov& place,
                void* context, std::uint64_t flags);

 private:
  static constexpr HandlerId kWriteHandler = 0;

  void open_worker(std::uint16_t port);
  void enable();
  void set_name(void* name, std::size_t size);
  ssize_t cancel(void* context);
  void progress() override;

  /// Throws if the endpoint cannot do that.
  Transfer& begin(void* context, std::uint64_t kind, std::uint64_t flags, Vectors buffers);
  Options options_for(Transfer& transfer);
  /// Runs `start(peer, options)` for a transfer that goes to a peer.
  template <class Start>
  ssize_t transmit(Transfer& transfer, fi_addr_t to, Start start);
  /// Ends the transfer if it was refused, or is done already.
  ssize_t follow(Transfer& transfer, const Started& started);
  void push_unless_streaming(fi_addr_t to, std::uint64_t flags);

  void complete(Transfer& transfer, const Completion& done);
  void report(const CompletionQueue::Item& item, const Completion& done, bool wanted, bool counted);
  void note_peer(const PeerEvent& event);
  void note_write(const Arrival& arrival);
  void count_accesses();

  // In messages.cpp.
  Started start_receive(Transfer& transfer);
  void post_queued();
  /// Returns whether it is a multi-receive buffer that has room for more.
  bool finish_receive(Transfer& transfer, const Completion& done);

  Use<Domain> domain_;
  std::uint64_t caps_;
  std::uint64_t transmit_flags_;
  std::uint64_t receive_flags_;
  std::size_t least_shared_room_ = 1;
  Reporter reporter_{*this};
  Transfers transfers_;
  /// A multi-receive buffer, and the untagged receives behind it.
  std::deque<Transfer*> queued_;
  bool enabled_ = false;
  fi_addr_t latest_peer_ = FI_ADDR_NOTAVAIL;
  unsigned sends_in_a_row_ = 0;
  Counters counted_;
  /// Peers whose loss an operation of the application's has reported already.
  std::unordered_set<Peer> known_to_fail_;
  std::optional<Use<AddressVector>> vector_;
  std::shared_ptr<Context> context_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Peers> peers_;
};

// For the tables of its calls.

using Size = std::size_t;
using Word = std::uint64_t;
inline constexpr Word kInjected = FI_INJECT | Endpoint::kSilent;

inline iovec vector_of(const void* start, Size size) {
  return {const_cast<void*>(start), size};
}

template <class Body>
constexpr auto call(Body body) {
  return entry<Endpoint>(body);
}

extern fi_ops_msg message_table;
extern fi_ops_tagged tagged_table;
extern fi_ops_rma access_table;

template <class Start>
ssize_t Endpoint::transmit(Transfer& transfer, fi_addr_t to, Start start) {
  const auto attempt = [&](bool connects) {
    try {
      return start(connects ? peers_->connect(to) : peers_->at(to), options_for(transfer));
    } catch (...) {
      transfers_.end(transfer);
      throw;
    }
  };
  const auto conclude = [&](const Started& started) {
    push_unless_streaming(to, transfer.flags);
    return follow(transfer, started);
  };
  const Started first = attempt(false);
  // The application knows of no connections, so one that has ended is simply made again.
  if (first.status == Status::closed || is_of_connection(first.status)) [[unlikely]] {
    progress();
    return conclude(attempt(true));
  }
  return conclude(first);
}

}  // namespace tern::fabric
