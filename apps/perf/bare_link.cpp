#include "perf/bare_link.hpp"

#include <isa-l/crc.h>
#include <rte_ether.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace tern::perf {

/// As long as the Ethernet, IPv4 and UDP headers that it stands for. On UDP it can be at any
/// address.
struct BareLink::Header {
  std::array<std::uint8_t, 2 * RTE_ETHER_ADDR_LEN> addresses;
  rte_be16_t ether_type;
  Kind kind;
  bool ends_message;
  /// The payload's offset in its message, or a count.
  std::uint64_t value;
  std::uint32_t crc;
  std::uint16_t payload;
  std::array<std::uint8_t, 12> padding;
} __attribute__((packed));

namespace {

constexpr std::size_t kSmallFrame = 96;
constexpr std::size_t kLongestUnread = 32;
constexpr std::uint16_t kExperimentalEtherType = RTE_BE16(0x88b5);
constexpr Seconds kDistanceProbe{0.002};
constexpr Seconds kRetryAfter{0.1};
constexpr Seconds kGiveUpAfter{5};
constexpr const char* kNoAnswer =
    "--bare: the other end does not answer; both must name the same link";

std::uint32_t crc_of(std::byte* bytes, std::size_t size) {
  return crc32_iscsi(reinterpret_cast<unsigned char*>(bytes), static_cast<int>(size), ~0U);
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
      throw std::runtime_error(kNoAnswer);
    }
  }

 private:
  static constexpr std::uint64_t kPollsPerLook = 1024;

  Seconds limit_;
  std::uint64_t polls_ = 0;
  Clock::time_point start_;
};

}  // namespace

BareLink::BareLink(const std::string& name, bool serves, std::uint16_t mtu)
    : wire_(name.starts_with("udp:") ? open_bare_socket(Address::parse(name.substr(4)), serves, mtu)
                                     : open_bare_port(name, mtu)) {}

std::size_t BareLink::payload_room() const {
  static_assert(sizeof(Header) == 42);
  return wire_->largest_frame - sizeof(Header);
}

std::span<std::byte> BareLink::next_buffer() {
  place_ = place_ + 1 < buffers_->places() ? place_ + 1 : 0;
  return (*buffers_)[place_];
}

void BareLink::send(Kind kind, std::size_t size, std::size_t messages, std::uint64_t value) {
  const Header header{.addresses = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 2, 0, 0, 0, 0, 1},
                      .ether_type = kExperimentalEtherType,
                      .kind = kind,
                      .ends_message = true,
                      .value = value,
                      .crc = 0,
                      .payload = 0,
                      .padding = {}};
  const std::size_t room = payload_room();
  const auto payload_at = [&](std::size_t offset) { return std::min(room, size - offset); };
  const std::byte* source = nullptr;
  std::size_t offset = 0;
  while (messages != 0) {
    std::size_t count = 0;
    for (std::size_t at = offset; count < wire_->burst && messages != 0; ++count) {
      burst_[count] = {burst_[count].data(), std::max(kSmallFrame, sizeof header + payload_at(at))};
      at = at + room < size ? at + room : 0;
      messages -= at == 0 ? 1 : 0;
    }
    const auto frames = std::span(burst_).first(count);
    for (Patience patience(kGiveUpAfter); !wire_->prepare(frames); patience.require_left()) {
    }
    for (const BareWire::Frame frame : frames) {
      auto& written = *new (frame.data()) Header(header);
      if (size != 0) {
        source = offset == 0 ? next_buffer().data() : source;
        const std::size_t payload = payload_at(offset);
        std::memcpy(&frame[sizeof header], source + offset, payload);
        written.crc = crc_of(&frame[sizeof header], payload);
        written.payload = static_cast<std::uint16_t>(payload);
        written.value = offset;
        written.ends_message = offset + payload == size;
        offset = written.ends_message ? 0 : offset + payload;
      }
    }
    for (Patience patience(kGiveUpAfter); !wire_->send(); patience.require_left()) {
    }
  }
}

inline const BareLink::Header* BareLink::accept(BareWire::Frame frame) {
  const auto* header = reinterpret_cast<const Header*>(frame.data());
  if (frame.size() < kSmallFrame || header->ether_type != kExperimentalEtherType) {
    return nullptr;
  }
  if (const std::size_t payload = header->payload; payload != 0) {
    target_ = header->value == 0 ? next_buffer() : target_;
    if (payload > frame.size() - sizeof(Header) || payload > target_.size() ||
        header->value > target_.size() - payload ||
        crc_of(&frame[sizeof(Header)], payload) != header->crc) {
      return nullptr;
    }
    std::memcpy(&target_[header->value], &frame[sizeof(Header)], payload);
  }
  return header;
}

std::uint64_t BareLink::ask(Kind kind) {
  send(kind, 0);
  return await_answer(kind, 0);
}

std::uint64_t BareLink::await_answer(Kind kind, std::size_t size) {
  for (auto tries = static_cast<int>(kGiveUpAfter / kRetryAfter); tries > 0;
       --tries, send(kind, size)) {
    for (Patience patience(kRetryAfter); !patience.has_run_out();) {
      for (const BareWire::Frame frame : wire_->receive()) {
        if (const Header* header = accept(frame); header != nullptr && header->kind == kind) {
          if (header->ends_message) {
            return header->value;
          }
          patience = Patience(kRetryAfter);
        }
      }
    }
  }
  throw std::runtime_error(kNoAnswer);
}

double BareLink::measure_latency(std::size_t size, Seconds duration) {
  Histogram round_trips;
  ask(Kind::echo);
  send(Kind::echo, size);
  const Clock::time_point start = Clock::now();
  for (Clock::time_point sent = start; sent - start < duration;) {
    await_answer(Kind::echo, size);
    send(Kind::echo, size);
    const Clock::time_point now = Clock::now();
    round_trips.add(now - std::exchange(sent, now));
  }
  await_answer(Kind::echo, size);
  return round_trips.quantile(0.5);
}

double BareLink::measure_stream(std::size_t size, Seconds duration) {
  const std::size_t bursts_per_look = 8;
  const std::size_t messages =
      1 + ((bursts_per_look * wire_->burst - 1) / (1 + (size / payload_room())));
  const std::uint64_t before = ask(Kind::total);
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < duration) {
    send(Kind::stream, size, messages);
  }
  const auto bytes = static_cast<double>(ask(Kind::total) - before);
  return bytes / Seconds(Clock::now() - start).count();
}

BareLink::Baseline BareLink::measure(const Plan& plan, Buffers& buffers, Seconds duration) {
  // The first pass over a link's rings meets page faults.
  if (std::exchange(buffers_, &buffers) == nullptr) {
    measure_latency(0, duration);
  }
  target_ = {};
  const std::size_t size = plan.size > kLongestUnread || plan.is_cold() ? plan.size : 0;
  Baseline baseline{measure_latency(0, kDistanceProbe)};
  if (plan.test == Test::lat) {
    baseline.figure = measure_latency(size, duration);
  } else if (plan.test == Test::bw) {
    baseline.figure = measure_stream(size, duration) * 8 / 1e9;
  } else {
    const std::size_t full_frames = size != 0 ? (size - 1) / payload_room() : 0;
    const std::size_t frame_bytes =
        (full_frames * wire_->largest_frame) +
        std::max(kSmallFrame, sizeof(Header) + size - (full_frames * payload_room()));
    baseline.figure = measure_stream(size, duration) / static_cast<double>(frame_bytes) / 1e6;
  }
  ask(Kind::release);
  return baseline;
}

void BareLink::serve(Buffers& buffers) {
  buffers_ = &buffers;
  target_ = {};
  std::uint64_t total = 0;
  bool released = false;
  for (Patience patience(kGiveUpAfter); !released; patience.require_left()) {
    const std::span<const BareWire::Frame> frames = wire_->receive();
    for (const BareWire::Frame frame : frames) {
      const Header* header = accept(frame);
      if (header != nullptr && header->kind == Kind::stream) {
        total += frame.size();
      } else if (header != nullptr && header->ends_message) {
        send(header->kind, header->payload != 0 ? target_.size() : 0, 1, total);
        released |= header->kind == Kind::release;
      }
    }
    if (!frames.empty()) {
      patience = Patience(kGiveUpAfter);
    }
  }
}

}  // namespace tern::perf
