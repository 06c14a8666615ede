#include "diag/path.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "common/tool.hpp"

namespace tern::diag {
namespace {

using namespace std::chrono_literals;

constexpr auto kStepPatience = 3s;
constexpr auto kLookInterval = 5ms;
// An engine asks its port for the carrier every 100 ms.
constexpr auto kCarrierDelay = 150ms;
constexpr std::array<std::byte, 32768> kFiller{};

/// A put with a key that no region has. The peer's engine refuses it, which is the echo.
class Echo {
 public:
  Echo(Worker& worker, const Address& address, std::size_t bytes)
      : worker_(worker), peer_(worker.connect(address)) {
    const Options options{.request = &request_, .timeout = kStepPatience};
    apps::require(worker, worker.put({peer_}, std::span(kFiller).first(bytes), options).status,
                  peer_);
  }

  /// Waits a moment. Throws Interrupted.
  bool is_over() {
    const bool over = worker_.wait(request_, kLookInterval) != Status::try_again;
    took_ = Clock::now() - start_;
    pause_for(0s);
    return over;
  }

  /// Returns why it failed, or nothing.
  std::string finish() {
    while (!is_over()) {
    }
    const Status status = request_.result().status;
    if (status == Status::timed_out) {
      return fmt::format("no answer from {} in {} s", to_string(worker_.address_of(peer_)),
                         kStepPatience.count());
    }
    return status == Status::bad_key ? "" : worker_.explain(status, peer_);
  }

  [[nodiscard]] Seconds took() const { return took_; }

 private:
  Worker& worker_;
  Peer peer_;
  Request request_;
  Clock::time_point start_ = Clock::now();
  Seconds took_{};
};

class PathCheck {
 public:
  PathCheck(Context& context, const Address& address)
      : context_(context), address_(address), worker_(context) {}
  ~PathCheck() {
    worker_.close(CloseMode::force);
    context_.set("eager_limit", std::to_string(eager_limit_));
  }
  PathCheck(const PathCheck&) = delete;
  PathCheck& operator=(const PathCheck&) = delete;

  void run() {
    check_link();
    Echo first(worker_, address_, 0);
    check_neighbour(first);
    if (const std::string failure = first.finish(); !failure.empty()) {
      const bool heard = worker_.counters().frames_received != 0;
      fail("handshake",
           failure + (heard ? "" : "; is a worker on that port, and does a firewall pass UDP?"));
    }
    pass("handshake",
         fmt::format("a round trip takes {:.1f} us", 1e6 * echo_once(worker_, address_).count()));
    check_mtu();
  }

 private:
  [[nodiscard]] Row peer() const {
    const std::vector<Row> rows = inspect("peer");
    return *std::ranges::find(rows, to_string(worker_.address()),
                              [](const Row& row) { return row.text("worker"); });
  }
  [[nodiscard]] Row port() const { return inspect("port").at(peer().number("rail")); }

  // A port that has just been started takes a while to get its carrier.
  void check_link() {
    worker_.connect(address_);
    const Clock::time_point start = Clock::now();
    while (peer().text("state") != "connected" &&
           Clock::now() - start < (port().text("state") == "up" ? kCarrierDelay : kStepPatience)) {
      worker_.wait({}, kLookInterval);
      pause_for(0s);
    }
    const Row link = port();
    const std::string name = fmt::format("{} at {}", link.text("device"), link.text("address"));
    if (link.text("state") != "up" && peer().text("state") != "connected") {
      fail("link", name + " has no carrier; check the cable, and the other end's port");
    }
    pass("link", name + " is up");
  }

  void check_neighbour(Echo& first) const {
    std::string state = "handshake";
    for (bool over = false; !over; over = first.is_over()) {
      if (const Row row = peer(); row.text("state") != "ended") {
        state = row.text("state");
      }
      if (state == "no_route") {
        fail("neighbour", "there is no route to it; check the link's subnet, and its gateway");
      }
    }
    if (state == "neighbour" && worker_.counters().frames_received == 0) {
      fail("neighbour",
           port().text("device") == "verbs"
               ? "the RDMA connection manager finds no worker at that address and port"
               : "nobody answers for its address or the gateway's; check those, and the VLAN");
    }
    pass("neighbour", "the next hop is known");
  }

  // Lost frames start a search for the size, which goes on while there are acks.
  void check_mtu() {
    const std::uint64_t agreed = peer().number("agreed_frame_bytes");
    // A longer put would only be announced.
    context_.set("eager_limit", std::to_string(std::max(eager_limit_, agreed)));
    const auto end = Clock::now() + kStepPatience;
    do {
      if (const std::string failure = Echo(worker_, address_, agreed).finish(); !failure.empty()) {
        fail("mtu", fmt::format("frames of {} bytes do not pass: {}", agreed, failure));
      }
    } while (peer().number("probing_frame_bytes") != 0 && Clock::now() < end);
    const std::uint64_t passing = peer().number("frame_bytes");
    if (passing < agreed) {
      fail("mtu", fmt::format("frames of {} bytes pass, but not of {}; mend the narrow hop, or "
                              "lower the link's mtu= by {}",
                              passing, agreed, port().number("frame_bytes") - passing));
    }
    pass("mtu", fmt::format("frames of {} bytes pass{}", agreed,
                            agreed < port().number("frame_bytes")
                                ? "; the peer, a secret or another rail allows no more"
                                : ""));
  }

  static void pass(std::string_view step, std::string_view detail) {
    fmt::print("ok    {:<10} {}\n", step, detail);
  }

  [[noreturn]] void fail(std::string_view step, std::string_view detail) const {
    fmt::print("FAIL  {:<10} {}\n", step, detail);
    throw std::runtime_error(
        fmt::format("the path to {} fails at the {} step", to_string(address_), step));
  }

  Context& context_;
  std::uint64_t eager_limit_ = context_.settings().eager_limit;
  Address address_;
  Worker worker_;
};

}  // namespace

Seconds echo_once(Worker& worker, const Address& address, std::size_t bytes) {
  Echo echo(worker, address, bytes);
  if (const std::string failure = echo.finish(); !failure.empty()) {
    throw std::runtime_error(
        fmt::format("{}; `check {}` finds where it fails", failure, to_string(address)));
  }
  return echo.took();
}

void ping(Worker& worker, const Address& address, std::size_t count, std::size_t bytes) {
  if (bytes > kFiller.size()) {
    throw std::runtime_error("a ping has at most 32K bytes");
  }
  echo_once(worker, address);
  std::vector<double> times;
  while (times.size() < count) {
    times.push_back(1e6 * echo_once(worker, address, bytes).count());
  }
  std::ranges::sort(times);
  fmt::print("{} answers from {} to {} bytes: least {:.1f} us, median {:.1f} us, most {:.1f} us\n",
             count, to_string(address), bytes, times.front(), times[count / 2], times.back());
}

void check_path(Context& context, const Address& address) {
  PathCheck(context, address).run();
}

}  // namespace tern::diag
