#include "perf/bare_link.hpp"

#include <isa-l/crc.h>
#include <rte_ethdev.h>

#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "common/tool.hpp"

namespace tern::perf {
namespace {

constexpr std::uint16_t kBurst = 32;
constexpr std::uint16_t kSmallFrame = 96;
constexpr std::uint16_t kLargeFrame = 1514;
constexpr std::uint16_t kDescriptors = 1024;
constexpr std::uint16_t kExperimentalEtherType = 0x88b5;
constexpr Seconds kRetryAfter{0.1};
constexpr Seconds kGiveUpAfter{5};

struct Header {
  rte_ether_hdr ethernet;
  std::uint8_t kind;
  std::uint8_t unused;
  /// A count, or a bulk frame's CRC.
  std::uint64_t value;
  std::array<std::uint8_t, 18> padding;
} __attribute__((packed, aligned(2)));

// As much as a UDP datagram carries.
constexpr std::size_t kBulkBytes = kLargeFrame - sizeof(Header);
static_assert(kBulkBytes == 1472);

Header& header_of(rte_mbuf* frame) {
  return *rte_pktmbuf_mtod(frame, Header*);
}

unsigned char* bulk_of(rte_mbuf* frame) {
  return rte_pktmbuf_mtod_offset(frame, unsigned char*, sizeof(Header));
}

std::uint32_t crc_of(rte_mbuf* frame) {
  return crc32_iscsi(bulk_of(frame), kBulkBytes, ~0U);
}

std::uint16_t find_port(const std::string& name) {
  std::uint16_t port = 0;
  if (rte_eth_dev_get_port_by_name(name.c_str(), &port) != 0) {
    apps::usage_error("--bare: the EAL has no device of that name");
  }
  return port;
}

// Tells when a wait has gone on too long, without reading the clock on most polls.
class Patience {
 public:
  explicit Patience(Seconds limit) : limit_(limit) {}

  bool has_run_out() {
    if (++polls_ % kPollsPerLook != 0) {
      return false;
    }
    if (polls_ == kPollsPerLook) {
      start_ = Clock::now();
    }
    return Clock::now() - start_ > limit_;
  }

  void require_left() {
    if (has_run_out()) {
      throw std::runtime_error("the other end of the bare link does not answer");
    }
  }

 private:
  static constexpr std::uint64_t kPollsPerLook = 1024;

  Seconds limit_;
  std::uint64_t polls_ = 0;
  Clock::time_point start_;
};

}  // namespace

BareLink::BareLink(const std::string& port)
    : port_(find_port(port)),
      pool_(
          rte_pktmbuf_pool_create("bare", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY)),
      user_memory_(std::size_t{1} << 20U) {
  const rte_eth_conf conf{};
  const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(port_));
  if (pool_ == nullptr || rte_eth_dev_configure(port_, 1, 1, &conf) != 0 ||
      rte_eth_rx_queue_setup(port_, 0, kDescriptors, socket, nullptr, pool_) != 0 ||
      rte_eth_tx_queue_setup(port_, 0, kDescriptors, socket, nullptr) != 0 ||
      rte_eth_dev_start(port_) != 0) {
    throw std::runtime_error(
        "--bare: cannot start the port; it must be another than --link's, "
        "and the EAL needs memory for both");
  }
}

BareLink::~BareLink() {
  rte_eth_dev_stop(port_);
  rte_mempool_free(pool_);
}

std::byte* BareLink::next_user_bytes() {
  user_offset_ += kBulkBytes;
  if (user_offset_ + kBulkBytes > user_memory_.size()) {
    user_offset_ = 0;
  }
  return &user_memory_[user_offset_];
}

void BareLink::transmit(std::span<rte_mbuf*> frames) const {
  for (Patience patience(kGiveUpAfter); !frames.empty(); patience.require_left()) {
    frames = frames.subspan(
        rte_eth_tx_burst(port_, 0, frames.data(), static_cast<std::uint16_t>(frames.size())));
  }
}

void BareLink::send(Kind kind, std::size_t frames, std::uint64_t value) {
  std::array<rte_mbuf*, kBurst> burst;
  if (rte_pktmbuf_alloc_bulk(pool_, burst.data(), static_cast<unsigned>(frames)) != 0) {
    return;
  }
  const Header header{{{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}},
                       {{2, 0, 0, 0, 0, 1}},
                       RTE_BE16(kExperimentalEtherType)},
                      static_cast<std::uint8_t>(kind),
                      0,
                      value,
                      {}};
  for (rte_mbuf* frame : std::span(burst).first(frames)) {
    header_of(frame) = header;
    frame->pkt_len = frame->data_len = kind == Kind::bulk ? kLargeFrame : kSmallFrame;
    if (kind == Kind::bulk) {
      std::memcpy(bulk_of(frame), next_user_bytes(), kBulkBytes);
      header_of(frame).value = crc_of(frame);
    }
  }
  transmit(std::span(burst).first(frames));
}

std::uint64_t BareLink::ask(Kind kind) {
  send(kind);
  return await_answer(kind);
}

std::uint64_t BareLink::await_answer(Kind kind) {
  std::array<rte_mbuf*, kBurst> burst;
  for (auto tries = static_cast<int>(kGiveUpAfter / kRetryAfter); tries > 0; --tries, send(kind)) {
    for (Patience patience(kRetryAfter); !patience.has_run_out();) {
      std::optional<std::uint64_t> answer;
      const std::uint16_t count = rte_eth_rx_burst(port_, 0, burst.data(), kBurst);
      for (rte_mbuf* frame : std::span(burst).first(count)) {
        if (header_of(frame).kind == static_cast<std::uint8_t>(kind)) {
          answer = std::uint64_t{header_of(frame).value};
        }
        rte_pktmbuf_free(frame);
      }
      if (answer) {
        return *answer;
      }
    }
  }
  throw std::runtime_error("the other end of the bare link does not answer");
}

double BareLink::measure_latency(Seconds duration) {
  Histogram round_trips;
  ask(Kind::echo);
  send(Kind::echo);
  const Clock::time_point start = Clock::now();
  for (Clock::time_point sent = start; sent - start < duration;) {
    await_answer(Kind::echo);
    send(Kind::echo);
    const Clock::time_point now = Clock::now();
    round_trips.add(now - std::exchange(sent, now));
  }
  await_answer(Kind::echo);
  return round_trips.quantile(0.5);
}

double BareLink::measure_stream(Test test, Seconds duration) {
  constexpr int kBurstsPerLook = 8;
  const std::uint64_t before = ask(Kind::total);
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < duration) {
    for (int i = 0; i < kBurstsPerLook; ++i) {
      send(test == Test::bw ? Kind::bulk : Kind::count, kBurst);
    }
  }
  const auto frames = static_cast<double>(ask(Kind::total) - before);
  const double per_second = frames / Seconds(Clock::now() - start).count();
  return test == Test::bw ? per_second * kLargeFrame * 8 / 1e9 : per_second / 1e6;
}

void BareLink::release_server() {
  ask(Kind::release);
}

void BareLink::serve() {
  std::array<rte_mbuf*, kBurst> burst;
  std::uint64_t total = 0;
  bool released = false;
  for (Patience patience(kGiveUpAfter); !released; patience.require_left()) {
    const std::uint16_t count = rte_eth_rx_burst(port_, 0, burst.data(), kBurst);
    if (count == 0) {
      continue;
    }
    for (rte_mbuf* frame : std::span(burst).first(count)) {
      if (header_of(frame).ethernet.ether_type != RTE_BE16(kExperimentalEtherType)) {
        continue;
      }
      const auto kind = static_cast<Kind>(header_of(frame).kind);
      if (kind == Kind::count) {
        ++total;
      } else if (kind != Kind::bulk) {
        send(kind, 1, total);
        released |= kind == Kind::release;
      } else if (crc_of(frame) == header_of(frame).value) {
        std::memcpy(next_user_bytes(), bulk_of(frame), kBulkBytes);
        ++total;
      }
    }
    rte_pktmbuf_free_bulk(burst.data(), count);
    patience = Patience(kGiveUpAfter);
  }
}

}  // namespace tern::perf
