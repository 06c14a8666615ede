#include "sim/crowd.hpp"

#include <array>
#include <functional>
#include <stdexcept>
#include <vector>

#include "lcore/clock.hpp"
#include "sim/world.hpp"
#include "support/resident.hpp"

namespace tern::sim {
namespace {

constexpr std::uint32_t kServer = 0x0a000001;
constexpr std::uint32_t kActive = 0x0a000002;
constexpr std::uint32_t kFirstIdle = 0x0b000001;
constexpr std::size_t kBurst = 32;

Address address_of(std::uint32_t ipv4) {
  return Address::from_ipv4(rte_cpu_to_be_32(ipv4), kDefaultPort);
}

// On its way, a frame's route has the address that it is to seem to come from.
using Inbox = std::deque<Outgoing>;
using Deliver = std::function<void(Outgoing&)>;

class DirectQueue final : public link::Queue {
 public:
  DirectQueue(Inbox& inbox, const Deliver& deliver) : inbox_(inbox), deliver_(deliver) {}

  std::uint16_t bind(std::uint16_t port) override { return port; }
  void unbind(std::uint16_t /*port*/) override {}
  [[nodiscard]] const mem::MbufPool& pool() const override { return World::pool(); }

  std::span<const Incoming> receive(Time /*now*/) override {
    for (; taken_ != 0; --taken_) {
      inbox_.pop_front();
    }
    for (; taken_ < std::min(inbox_.size(), views_.size()); ++taken_) {
      views_[taken_] = {inbox_[taken_].frame.bytes(), inbox_[taken_].route.to, kDefaultPort};
    }
    return {views_.data(), taken_};
  }

  std::size_t transmit(std::span<Outgoing> frames, Time /*now*/) override {
    std::ranges::for_each(frames, std::cref(deliver_));
    return frames.size();
  }

 private:
  Inbox& inbox_;
  const Deliver& deliver_;
  std::array<Incoming, kBurst> views_;
  std::size_t taken_ = 0;
};

}  // namespace

class Crowd::Host final : link::Link {
 public:
  Host(std::uint32_t ipv4, std::size_t peers, Deliver deliver)
      : address_(address_of(ipv4)),
        deliver_(std::move(deliver)),
        dice_(ipv4),
        engine(std::array<Link*, 1>{this}, {}, 1),
        endpoint(
            engine.add_endpoint({.settings = {.max_peers = peers}, .port = kDefaultPort}, dice_)) {}

  void choose_partner(std::uint32_t ipv4) {
    receives_.assign(kLargestBurst, {kAnyPeer, 0, kAnyTag, buffer_});
    sends_.assign(kLargestBurst, {endpoint.connect(address_of(ipv4)).peer, 0, buffer_});
  }

  void take(Outgoing& frame, const Address& from) {
    frame.route.to = from;
    inbox_.push_back(std::move(frame));
  }

  /// Posts `receives` and sends `sends`, and turns once. Returns how many messages have come.
  std::size_t step(Time now, std::size_t receives, std::size_t sends) {
    engine.set_time(now);
    endpoint.receive(std::span(receives_).first(receives));
    endpoint.send(std::span(sends_).first(sends));
    engine.turn(now);
    const std::span<const Completion> done = endpoint.completions().first(SIZE_MAX);
    const auto count = std::ranges::count(done, OperationKind::receive, &Completion::kind);
    endpoint.completions().remove_first(done.size());
    return static_cast<std::size_t>(count);
  }

 private:
  [[nodiscard]] Shape shape() const override { return {{address_.ip}, {1472, 1024}, kBurst}; }
  std::unique_ptr<link::Queue> open_queue(Counters& /*counters*/) override {
    return std::make_unique<DirectQueue>(inbox_, deliver_);
  }

  Address address_;
  Deliver deliver_;
  Inbox inbox_;
  Dice dice_;
  std::array<std::byte, 32> buffer_{};
  std::vector<Receive> receives_;
  std::vector<Send> sends_;

 public:
  lcore::Engine engine;
  messaging::Endpoint& endpoint;
};

Crowd::Crowd(std::size_t idle_peers)
    : server_(std::make_unique<Host>(kServer, idle_peers + 1,
                                     [this](Outgoing& frame) {
                                       const Address to = frame.route.to;
                                       to == address_of(kActive)
                                           ? active_->take(frame, address_of(kServer))
                                           : idle_->take(frame, to);
                                     })),
      active_(std::make_unique<Host>(
          kActive, 1, [this](Outgoing& frame) { server_->take(frame, address_of(kActive)); })),
      idle_(std::make_unique<Host>(kFirstIdle, idle_peers + 1, [this](Outgoing& frame) {
        server_->take(frame, Address(frame.route.to));
      })) {
  const auto before = static_cast<double>(test::resident_bytes());
  for (std::uint32_t peer = 0; peer < idle_peers; ++peer) {
    idle_->endpoint.connect(address_of(kFirstIdle + peer));
    turn_all();
  }
  idle(1ms);
  bytes_per_idle_peer_ = (static_cast<double>(test::resident_bytes()) - before) / 2 /
                         static_cast<double>(std::max<std::size_t>(idle_peers, 1));
  // The last to come, when the others have had their pick of the credit.
  active_->choose_partner(kServer);
  server_->choose_partner(kActive);
  idle(1ms);
  if (counters().connections_opened != idle_peers + 1) {
    throw std::runtime_error("not every peer connected");
  }
}

Crowd::~Crowd() = default;

void Crowd::turn_all() {
  now_ += 10us;
  for (Host* host : {idle_.get(), active_.get(), server_.get()}) {
    host->step(now_, 0, 0);
  }
}

void Crowd::idle(Duration duration) {
  for (const Time end = now_ + duration; now_ < end;) {
    turn_all();
  }
}

std::uint64_t Crowd::exchange(std::size_t burst, Duration duration) {
  const lcore::Clock clock;
  std::uint64_t messages = 0;
  for (const Time end = now_ + duration; now_ < end; messages += burst) {
    active_->step(now_, 1, burst);
    std::size_t came = 0;
    for (std::size_t to_post = burst; came < burst; to_post = 0) {
      const Time start = clock.now();
      came += server_->step(now_, to_post, 0);
      if (came == burst) {
        server_->step(now_, 0, 1);
      }
      now_ += clock.now() - start;
      active_->step(now_, 0, 0);
      idle_->step(now_, 0, 0);
    }
  }
  return messages;
}

Counters Crowd::counters() const {
  return server_->endpoint.counters();
}

}  // namespace tern::sim
