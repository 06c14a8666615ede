#include "pmd_glue/capture.hpp"

#include <fcntl.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "pmd_glue/ip.hpp"
#include "pmd_glue/log.hpp"
#include "pmd_glue/quiet_thread.hpp"
#include "pmd_glue/system_call.hpp"

namespace tern::link::capture {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{16} << 20U;
constexpr auto kWriteInterval = std::chrono::milliseconds(5);
constexpr std::size_t kRoomForHeaders = sizeof(rte_ipv6_hdr) + sizeof(rte_udp_hdr);
constexpr std::uint8_t kHops = 64;

/// Guards `current` and all that it has, but for its file.
std::mutex mutex;

// The path goes last, since telemetry cuts long messages short.
int create_new(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) {
    throw_system_error("create the capture file", "it would be " + quoted(path));
  }
  return file;
}

/// Engines fill one buffer while a thread writes the other, so that none waits for the disk.
class Recording {
 public:
  Recording(const std::string& path, const CaptureLimits& limits)
      : path_(path), limits_(limits), file_(create_new(path), "") {
    filling_.reserve(kBufferBytes);
    writing_.reserve(kBufferBytes);
    pcapng::append_start(filling_);
    bytes_ = filling_.size();
    writer_ = start_quiet_thread("tern-capture", [this] { run(); });
  }
  ~Recording() { finish(); }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  /// Call without the mutex.
  void finish() {
    if (writer_.joinable()) {
      std::unique_lock lock(mutex);
      finishing_ = true;
      lock.unlock();
      wake_.notify_one();
      writer_.join();
    }
  }

  /// Returns the bytes of a chain in one piece, with room for headers before them.
  std::span<std::byte> gather(const rte_mbuf& packet) {
    const std::uint32_t size = std::min<std::uint32_t>(packet.pkt_len, UINT16_MAX);
    const void* start = rte_pktmbuf_read(&packet, 0, size, &scratch_[kRoomForHeaders]);
    return gather({static_cast<const std::byte*>(start), size});
  }
  std::span<std::byte> gather(mem::Bytes bytes) {
    std::memmove(&scratch_[kRoomForHeaders], bytes.data(), bytes.size());
    return {&scratch_[kRoomForHeaders], bytes.size()};
  }

  void add(pcapng::Layer layer, Direction direction, mem::Bytes bytes) {
    const pcapng::Packet packet{layer, direction, std::chrono::system_clock::now(),
                                bytes.first(std::min(bytes.size(), limits_.packet_bytes)),
                                bytes.size()};
    const std::size_t size = pcapng::size_of(packet);
    if (past_limit_ != 0 || bytes_ + size > limits_.file_bytes) {
      ++past_limit_;
    } else if (filling_.size() + size > kBufferBytes || error_ != 0) {
      ++disk_behind_;
    } else {
      pcapng::append_packet(filling_, packet);
      bytes_ += size;
      ++packets_;
    }
  }

  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] Row describe() const {
    return {"0_0_0",
            {{"file", path_},
             {"packets_total", packets_},
             {"bytes_total", bytes_},
             {"dropped_file_limit_total", past_limit_},
             {"dropped_disk_behind_total", disk_behind_}}};
  }

 private:
  void run() {
    std::unique_lock lock(mutex);
    for (bool last = false; !last && error_ == 0;) {
      last = wake_.wait_for(lock, kWriteInterval, [&] { return finishing_; });
      std::swap(filling_, writing_);
      lock.unlock();
      const int error = write_out();
      lock.lock();
      error_ = error;
    }
  }

  int write_out() {
    for (mem::Bytes left = writing_; !left.empty();) {
      const ssize_t written = write(file_.get(), left.data(), left.size());
      if (written < 0) {
        const int error = errno;
        log(RTE_LOG_ERR, "cannot write the capture {}: {}", quoted(path_),
            std::generic_category().message(error));
        return error;
      }
      left = left.subspan(static_cast<std::size_t>(written));
    }
    writing_.clear();
    return 0;
  }

  std::string path_;
  CaptureLimits limits_;
  Descriptor file_;
  pcapng::Buffer filling_;
  pcapng::Buffer writing_;
  std::uint64_t packets_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t past_limit_ = 0;
  std::uint64_t disk_behind_ = 0;
  int error_ = 0;
  bool finishing_ = false;
  alignas(std::uint64_t) std::array<std::byte, kRoomForHeaders + UINT16_MAX> scratch_{};
  std::condition_variable wake_;
  std::thread writer_;
};

// A plain pointer, since engines may run on while the process exits.
Recording* current = nullptr;

std::unique_ptr<Recording> take_current() {
  const std::lock_guard lock(mutex);
  running = false;
  return std::unique_ptr<Recording>(std::exchange(current, nullptr));
}

struct FinishAtExit {
  ~FinishAtExit() { take_current(); }
} const finish_at_exit;

template <class Header>
Header& prepend(std::span<std::byte>& bytes) {
  bytes = {bytes.data() - sizeof(Header), bytes.size() + sizeof(Header)};
  return *new (bytes.data()) Header{};
}

void add_datagram(Direction direction, const Address& from, const Address& to, bool marked,
                  std::span<std::byte> bytes) {
  auto& udp = prepend<rte_udp_hdr>(bytes);
  udp.src_port = rte_cpu_to_be_16(from.port);
  udp.dst_port = rte_cpu_to_be_16(to.port);
  udp.dgram_len = rte_cpu_to_be_16(static_cast<std::uint16_t>(bytes.size()));
  const std::uint8_t ecn = marked ? IPTOS_ECN_CE : IPTOS_ECN_ECT0;
  if (from.is_ipv4()) {
    auto& ip = prepend<rte_ipv4_hdr>(bytes);
    ip.version_ihl = RTE_IPV4_VHL_DEF;
    ip.type_of_service = ecn;
    ip.total_length = rte_cpu_to_be_16(static_cast<std::uint16_t>(bytes.size()));
    ip.time_to_live = kHops;
    ip.next_proto_id = IPPROTO_UDP;
    ip.src_addr = from.ipv4();
    ip.dst_addr = to.ipv4();
    ip.hdr_checksum = rte_ipv4_cksum(&ip);
  } else {
    auto& ip = prepend<rte_ipv6_hdr>(bytes);
    ip.vtc_flow = rte_cpu_to_be_32(6U << 28U | unsigned{ecn} << 20U);
    ip.payload_len = udp.dgram_len;
    ip.proto = IPPROTO_UDP;
    ip.hop_limits = kHops;
    std::memcpy(&ip.src_addr, from.ip.data(), sizeof from.ip);
    std::memcpy(&ip.dst_addr, to.ip.data(), sizeof to.ip);
    udp.dgram_cksum = rte_ipv6_udptcp_cksum(&ip, &udp);
  }
  current->add(pcapng::Layer::ip, direction, bytes);
}

}  // namespace

[[gnu::noinline]] void add_ethernet(Direction direction, std::span<rte_mbuf* const> packets) {
  const std::lock_guard lock(mutex);
  for (const rte_mbuf* packet : packets.first(current != nullptr ? packets.size() : 0)) {
    current->add(pcapng::Layer::ethernet, direction, current->gather(*packet));
  }
}

[[gnu::noinline]] void add_received(const Address& own, std::span<const Incoming> datagrams) {
  if (datagrams.empty()) {
    return;
  }
  const std::lock_guard lock(mutex);
  for (const Incoming& each : datagrams.first(current != nullptr ? datagrams.size() : 0)) {
    add_datagram(Direction::in, each.from, {own.ip, each.to_port}, each.marked,
                 current->gather(each.frame));
  }
}

[[gnu::noinline]] void add_sent(const Address& own, const Outgoing& outgoing) {
  const std::lock_guard lock(mutex);
  if (current != nullptr) {
    add_datagram(Direction::out, {own.ip, outgoing.route.from_port}, outgoing.route.to, false,
                 current->gather(*outgoing.frame.get()));
  }
}

std::optional<Row> describe() {
  const std::lock_guard lock(mutex);
  return current != nullptr ? std::optional(current->describe()) : std::nullopt;
}

}  // namespace tern::link::capture

namespace tern {

void start_capture(const std::string& path, const CaptureLimits& limits) {
  using namespace link::capture;
  const std::lock_guard lock(mutex);
  if (current != nullptr) {
    throw Error(Status::invalid_argument, "a capture is running already");
  }
  if (limits.packet_bytes == 0 || limits.file_bytes == 0) {
    throw Error(Status::invalid_argument, "a capture's limits must be above 0");
  }
  current = new Recording(path, limits);
  running = true;
}

Row stop_capture() {
  const auto recording = link::capture::take_current();
  if (recording == nullptr) {
    throw Error(Status::invalid_argument, "no capture is running");
  }
  recording->finish();
  if (recording->error() != 0) {
    errno = recording->error();
    link::throw_system_error("write the capture, which is cut short");
  }
  return recording->describe();
}

}  // namespace tern
