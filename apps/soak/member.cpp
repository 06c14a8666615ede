#include "soak/member.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include "soak/accesses.hpp"
#include "soak/messages.hpp"

namespace tern::soak {
namespace {

constexpr Duration kReviewEvery = 20ms;

constexpr auto kCounted = std::to_array<std::pair<Total, std::uint64_t Counters::*>>({
    {Total::frames_lost, &Counters::faults_lost},
    {Total::frames_duplicated, &Counters::faults_duplicated},
    {Total::frames_reordered, &Counters::faults_reordered},
    {Total::frames_corrupted, &Counters::faults_corrupted},
    {Total::retransmits, &Counters::retransmits},
});

/// Everything that goes on with one peer; its peer context.
struct Partner {
  Partner(Self& self, Worker& worker, Ledger& ledger, unsigned index)
      : contact(self, worker, ledger, index) {}

  Contact contact;
  TaggedLane tagged{contact};
  StreamLane stream{contact};
  HandlerLane active{contact, false};
  HandlerLane calls{contact, true};
  PutGetLane put_get{contact};
  AtomicLane atomics{contact};
};

class Member {
 public:
  Member(Self& self, Context& context)
      : self_(self),
        ledger_(self),
        region_(self.plan.processes),
        worker_(context, self.seat.port) {}

  void run() {
    join();
    for (Phase phase{}; (phase = self_.board.phase) != Phase::closing;) {
      self_.beat();
      const std::uint64_t ended = ledger_.ended();
      for (Lane* lane : lanes_) {
        lane->listen();
        if (has_traffic(phase)) {
          lane->send(phase);
        }
      }
      // An operation that ended within its call has left its lane with more to do.
      collect(ledger_.ended() == ended ? 1ms : 0ms);
      if (self_.age() - reviewed_at_ >= kReviewEvery) {
        review(phase);
      }
    }
    close();
  }

 private:
  static bool has_traffic(Phase phase) {
    return phase != Phase::resting && phase != Phase::draining;
  }

  Partner& partner_of(void* peer_context) const {
    if (peer_context == nullptr) {
      fail(self_.seat, "a worker that is not part of this soak has connected");
    }
    return *static_cast<Partner*>(peer_context);
  }

  static void handle_event(void* member, const PeerEvent& event) {
    static_cast<Member*>(member)->partner_of(event.peer_context).contact.handle(event);
  }

  static void handle_arrival(void* member, Arrival& arrival) {
    Partner& partner = static_cast<Member*>(member)->partner_of(arrival.peer_context);
    (arrival.kind == Arrival::Kind::call ? partner.calls : partner.active).handle(arrival);
  }

  void join() {
    worker_.set_peer_handler({handle_event, this});
    worker_.set_handler(HandlerLane::kId, {handle_arrival, this});
    self_.seat.key = worker_.register_region(region_, {true, true, true});
    self_.seat.port = worker_.address().port;
    while (self_.board.phase == Phase::gathering) {
      self_.beat();
      std::this_thread::sleep_for(1ms);
    }
    for (unsigned index = 0; index < self_.plan.processes; ++index) {
      if (index != self_.index) {
        Partner& added = partners_.emplace_back(self_, worker_, ledger_, index);
        std::ignore = worker_.set_peer_context(added.contact.peer, &added);
        lanes_.insert(lanes_.end(), {&added.tagged, &added.stream, &added.active, &added.calls,
                                     &added.put_get, &added.atomics});
      }
    }
  }

  std::size_t collect(Duration timeout) {
    std::array<Completion, 64> some;
    const std::size_t count = worker_.wait(some, timeout);
    for (const Completion& completion : std::span(some).first(count)) {
      ledger_.complete(completion);
    }
    return count;
  }

  void review(Phase phase) {
    reviewed_at_ = self_.age();
    ledger_.require_none_overdue();
    const Counters counters = worker_.counters();
    for (const auto& [total, field] : kCounted) {
      self_.board.add(total, counters.*field - counted_.*field);
    }
    counted_ = counters;
    if (has_traffic(phase)) {
      if (std::ranges::all_of(lanes_, [&](Lane* lane) { return lane->worked_in() == phase; })) {
        self_.seat.reached = phase;
      }
    } else if (ledger_.has_only_standing() && counters.eager_bytes_held == 0) {
      // Freed payloads are not to count as resident.
      std::ignore = malloc_trim(0);
      self_.seat.reached = phase;
    }
  }

  void close() {
    // A close would also report what was lost with earlier connections, unless a flush has.
    Request flush;
    std::ignore = worker_.flush(kAnyPeer, {.request = &flush});
    if (const Status status = worker_.wait(flush);
        status != Status::ok && std::ranges::none_of(partners_, [](const Partner& partner) {
          return partner.contact.has_been_down();
        })) {
      fail(self_.seat, fmt::format("the flush failed: {}", worker_.explain(flush.result())));
    }
    if (const Completion closed = worker_.close(); closed.status != Status::ok) {
      fail(self_.seat, fmt::format("the close failed: {}", worker_.explain(closed)));
    }
    while (collect(0s) != 0) {
    }
    ledger_.require_empty();
    self_.seat.reached = Phase::closing;
  }

  Self& self_;
  Ledger ledger_;
  std::vector<Area> region_;
  std::deque<Partner> partners_;
  std::vector<Lane*> lanes_;
  Counters counted_;
  Duration reviewed_at_{};
  Worker worker_;
};

// Keeps other programs from being given a port whose worker is dead. If one has it already, the
// worker says so when it opens.
int hold_port(std::uint16_t port) {
  const int holder = socket(AF_INET, SOCK_DGRAM, 0);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (holder >= 0) {
    std::ignore = bind(holder, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  }
  return holder;
}

}  // namespace

void run_member(const Plan& plan, Board& board, unsigned index, Duration delay,
                const std::function<void()>& start_eal) {
  Seat& seat = board.seats.at(index);
  // These outlive the handler, so that a failure is reported without waiting for a close.
  std::optional<Context> context;
  std::optional<Self> self;
  std::optional<Member> member;
  try {
    const Clock::time_point due = Clock::now() + delay;
    const int holder = hold_port(seat.port);
    start_eal();
    Config config = plan.config;
    config.faults.seed = mix(mix(plan.seed, config.faults.seed), mix(index, seat.life));
    context.emplace(config);
    while (Clock::now() < due && board.phase == Phase::suffering) {
      std::this_thread::sleep_for(1ms);
    }
    close(holder);
    member.emplace(self.emplace(plan, board, index), *context).run();
  } catch (const std::exception& error) {
    fail(seat, error.what());
  }
}

}  // namespace tern::soak
