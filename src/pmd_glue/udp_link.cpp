#include "pmd_glue/udp_link.hpp"

#include <netinet/udp.h>
#include <rte_memory.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <unordered_map>
#include <vector>

#include "mempool/region.hpp"
#include "mempool/transmit_batch.hpp"
#include "pmd_glue/capture.hpp"
#include "pmd_glue/ip.hpp"
#include "pmd_glue/kernel_neighbours.hpp"
#include "pmd_glue/system_call.hpp"
#include "pmd_glue/udp_socket.hpp"

namespace tern::link {
namespace {

// What one segmentation-offload batch may hold.
constexpr std::size_t kBatchBytes = 65487;
constexpr std::size_t kBatchFrames = 64;
constexpr std::size_t kBytesForStrangers = 16384;
constexpr Duration kBackToBack = std::chrono::microseconds(5);

// The parts of one message for sendmmsg or recvmmsg.
struct Envelope {
  SocketAddress address;
  alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> control;
};

class UdpReader {
 public:
  static constexpr std::size_t kBuffers = 16;

  explicit UdpReader(Counters& counters) : counters_(counters) {
    frames_.reserve(kBuffers * kMostFramesPerBuffer);
    for (std::size_t i = 0; i < kBuffers; ++i) {
      vectors_[i] = {buffers_.data() + (i * kBufferBytes), kBufferBytes};
      prepare(i);
    }
  }

  void start_burst() {
    frames_.clear();
    used_ = 0;
  }

  void read(const UdpSocket& socket, std::size_t most) {
    const int count = recvmmsg(socket.descriptor(), &messages_[used_], static_cast<unsigned>(most),
                               MSG_DONTWAIT, nullptr);
    for (int i = 0; i < count; ++i) {
      split(messages_[used_], socket.port());
      prepare(used_++);
    }
  }

  /// Quicker for a lone datagram, since it does not try for a second.
  void read_one(const UdpSocket& socket) {
    mmsghdr& message = messages_[used_];
    if (const ssize_t size = recvmsg(socket.descriptor(), &message.msg_hdr, MSG_DONTWAIT);
        size >= 0) {
      message.msg_len = static_cast<unsigned>(size);
      split(message, socket.port());
      prepare(used_++);
    }
  }

  [[nodiscard]] bool has_read() const { return used_ != 0; }
  [[nodiscard]] std::span<const Incoming> frames() const { return frames_; }

 private:
  static constexpr std::size_t kBufferBytes = 65536;
  static constexpr std::size_t kMostFramesPerBuffer = 128;

  void prepare(std::size_t i) {
    messages_[i].msg_hdr = {.msg_name = &envelopes_[i].address,
                            .msg_namelen = sizeof(SocketAddress),
                            .msg_iov = &vectors_[i],
                            .msg_iovlen = 1,
                            .msg_control = envelopes_[i].control.data(),
                            .msg_controllen = envelopes_[i].control.size(),
                            .msg_flags = 0};
  }

  // Receive offload joins datagrams of one size, which it reports.
  void split(mmsghdr& message, std::uint16_t port) {
    mem::Bytes left{static_cast<const std::byte*>(message.msg_hdr.msg_iov->iov_base),
                    message.msg_len};
    std::size_t size = left.size();
    bool marked = false;
    for (cmsghdr* control = CMSG_FIRSTHDR(&message.msg_hdr); control != nullptr;
         control = CMSG_NXTHDR(&message.msg_hdr, control)) {
      if (control->cmsg_level == SOL_UDP) {
        size = mem::load<unsigned>(reinterpret_cast<const std::byte*>(CMSG_DATA(control)));
      } else {
        // The traffic class is a byte over IPv4, and a little-endian int over IPv6.
        marked = is_marked(*CMSG_DATA(control));
      }
    }
    if (left.empty() || left.size() > size * kMostFramesPerBuffer) {
      ++counters_.link_dropped_malformed;
      return;
    }
    const Address from = envelopes_[used_].address.address();
    for (; !left.empty(); left = left.subspan(frames_.back().frame.size())) {
      frames_.push_back({left.first(std::min(size, left.size())), from, port, marked});
    }
  }

  Counters& counters_;
  mem::Region buffers_{kBuffers * kBufferBytes};
  std::array<mmsghdr, kBuffers> messages_{};
  std::array<iovec, kBuffers> vectors_{};
  std::array<Envelope, kBuffers> envelopes_{};
  std::size_t used_ = 0;
  std::vector<Incoming> frames_;
};

class UdpWriter {
 public:
  explicit UdpWriter(Counters& counters) : counters_(counters) {}

  /// Sends frames from the start of `frames` that leave from this socket. Returns how many it is
  /// done with, which is 0 only if the socket is full.
  std::size_t write(const UdpSocket& socket, std::span<Outgoing> frames) {
    frames = frames.first(std::min(frames.size(), kMostFrames));
    unsigned count = 0;
    for (std::size_t at = 0; at < frames.size() && frames[at].route.from_port == socket.port() &&
                             (at == 0 || !frames[at].route.to_stranger);
         at += messages_[count++].msg_hdr.msg_iovlen) {
      prepare(count, frames.subspan(at, batch_length(frames.subspan(at))), &vectors_[at]);
    }
    const int sent = sendmmsg(socket.descriptor(), messages_.data(), count, MSG_DONTWAIT);
    if (sent < 0) {
      return handle_error(socket, frames);
    }
    std::size_t done = 0;
    for (const mmsghdr& message : std::span(messages_).first(static_cast<std::size_t>(sent))) {
      done += message.msg_hdr.msg_iovlen;
    }
    return done;
  }

 private:
  static constexpr std::size_t kMostFrames = TransmitBatch::kLargestBurst;

  // A batch has one route and frames of one size, but its last may be shorter.
  [[nodiscard]] std::size_t batch_length(std::span<const Outgoing> frames) const {
    const Outgoing& first = frames.front();
    if (!segmentation_works_ || first.route.single_frames || first.route.to_stranger) {
      return 1;
    }
    const std::size_t size = first.frame.size();
    const std::size_t most = std::min({frames.size(), kBatchFrames, kBatchBytes / size});
    std::size_t length = 1;
    while (length < most && frames[length].route == first.route &&
           frames[length].frame.size() <= size && frames[length - 1].frame.size() == size) {
      ++length;
    }
    return length;
  }

  void prepare(std::size_t index, std::span<const Outgoing> batch, iovec* vectors) {
    std::ranges::transform(batch, vectors, [](const Outgoing& outgoing) {
      return iovec{outgoing.frame.data(), outgoing.frame.size()};
    });
    Envelope& envelope = envelopes_[index];
    envelope.address = SocketAddress(batch.front().route.to);
    msghdr& message = messages_[index].msg_hdr;
    message = {};
    message.msg_name = &envelope.address;
    message.msg_namelen = envelope.address.size();
    message.msg_iov = vectors;
    message.msg_iovlen = batch.size();
    if (batch.size() > 1) {
      const auto size = static_cast<std::uint16_t>(batch.front().frame.size());
      mem::store(envelope.control.data(), cmsghdr{CMSG_LEN(sizeof size), SOL_UDP, UDP_SEGMENT});
      mem::store(&envelope.control[CMSG_LEN(0)], size);
      message.msg_control = envelope.control.data();
      message.msg_controllen = CMSG_SPACE(sizeof size);
    }
  }

  std::size_t handle_error(const UdpSocket& socket, std::span<Outgoing> frames) {
    if (errno == EAGAIN || errno == EINTR) {
      return 0;
    }
    const std::size_t failed = messages_[0].msg_hdr.msg_iovlen;
    // The route cannot segment: its device has no checksum offload, or a smaller MTU.
    if (failed > 1 && (errno == EIO || errno == EINVAL || errno == EMSGSIZE)) {
      segmentation_works_ = false;
      return write(socket, frames);
    }
    counters_.link_dropped_send_error += failed;
    return failed;
  }

  Counters& counters_;
  bool segmentation_works_ = true;
  std::array<mmsghdr, kMostFrames> messages_{};
  std::array<iovec, kMostFrames> vectors_{};
  std::array<Envelope, kMostFrames> envelopes_{};
};

/// Sockets that only send. A link's queues share them, since it may have one for every worker.
class SourceSockets {
 public:
  SourceSockets(const Address& address, std::uint8_t dscp) : address_(address), dscp_(dscp) {}

  /// For set-up, which is one thread at a time. Nothing that arrives matters, so none is read.
  const UdpSocket& at(std::size_t index) {
    if (index == sockets_.size()) {
      sockets_.emplace_back(address_, dscp_).shrink_receive_buffer();
    }
    return sockets_[index];
  }

 private:
  Address address_;
  std::uint8_t dscp_;
  std::deque<UdpSocket> sockets_;
};

class UdpQueue final : public Queue {
 public:
  UdpQueue(const Address& address, std::uint8_t dscp, const mem::MbufPool& pool,
           SourceSockets& shared, Counters& counters)
      : address_(address),
        dscp_(dscp),
        pool_(pool),
        counters_(counters),
        shared_(shared),
        neighbours_(address),
        reader_(counters),
        writer_(counters) {}

  [[nodiscard]] const mem::MbufPool& pool() const override { return pool_; }

  std::uint16_t open_source_port() override {
    return sources_.emplace_back(&shared_.at(sources_.size()))->port();
  }

  std::uint16_t bind(std::uint16_t port) override {
    auto socket = std::make_unique<UdpSocket>(Address{address_.ip, port}, dscp_);
    port = socket->port();
    sockets_[port] = std::move(socket);
    // Being watched makes each datagram dearer, so a lone socket is polled directly.
    if (sockets_.size() > 1) {
      watch_all();
    }
    return port;
  }

  void unbind(std::uint16_t port) override {
    if (const auto closing = sockets_.extract(port)) {
      past_overruns_ += closing.mapped()->drops();
    }
  }

  [[nodiscard]] Readiness readiness(const Address& to) override {
    if (!kernel_has_route(address_, to)) {
      return Readiness::no_route;
    }
    return to.ip != address_.ip && neighbours_.would_look_up(to) ? Readiness::no_neighbour
                                                                 : Readiness::ready;
  }

  [[nodiscard]] std::uint64_t overruns() const override {
    std::uint64_t sum = past_overruns_;
    for (const auto& [port, socket] : sockets_) {
      sum += socket->drops();
    }
    return sum;
  }

  std::span<const Incoming> receive(Time now) override {
    // In a ping-pong, a socket that has just been found empty has a lone datagram next.
    was_lone_ = reader_.has_read() ? reader_.frames().size() == 1 : was_lone_;
    const bool is_idle = was_lone_ && !reader_.has_read() && now - polled_at_ < kBackToBack;
    polled_at_ = now;
    reader_.start_burst();
    if (sockets_.size() == 1) {
      const UdpSocket& socket = *sockets_.begin()->second;
      is_idle ? reader_.read_one(socket) : reader_.read(socket, UdpReader::kBuffers);
    } else if (watcher_) {
      std::array<epoll_event, UdpReader::kBuffers> events{};
      const auto ready = static_cast<std::size_t>(
          std::max(0, epoll_wait(watcher_->get(), events.data(), events.size(), 0)));
      for (const epoll_event& event : std::span(events).first(ready)) {
        reader_.read(*static_cast<const UdpSocket*>(event.data.ptr), UdpReader::kBuffers / ready);
      }
    }
    if (capture::is_running()) [[unlikely]] {
      capture::add_received(address_, reader_.frames());
    }
    return reader_.frames();
  }

  std::size_t transmit(std::span<Outgoing> frames, Time /*now*/) override {
    std::size_t taken = 0;
    while (taken < frames.size()) {
      const UdpSocket* socket = socket_at(frames[taken].route.from_port);
      std::size_t done = 1;
      if (socket == nullptr) {
        ++counters_.link_dropped_no_worker;
      } else if (frames[taken].route.to_stranger && would_clog(*socket, frames[taken].route.to)) {
        ++counters_.link_dropped_no_route;
      } else if (done = writer_.write(*socket, frames.subspan(taken)); done == 0) {
        break;
      } else if (capture::is_running()) [[unlikely]] {
        for (const Outgoing& sent : frames.subspan(taken, done)) {
          capture::add_sent(address_, sent);
        }
      }
      for (; done != 0; --done) {
        frames[taken++].frame = {};
      }
    }
    return taken;
  }

 private:
  [[nodiscard]] const UdpSocket* socket_at(std::uint16_t port) const {
    if (const auto found = sockets_.find(port); found != sockets_.end()) {
      return found->second.get();
    }
    const auto source = std::ranges::find(sources_, port, &UdpSocket::port);
    return source != sources_.end() ? *source : nullptr;
  }

  // What is sent to an address that nobody has stays in the socket's buffer for seconds.
  [[nodiscard]] bool would_clog(const UdpSocket& socket, const Address& stranger) const {
    return socket.bytes_unsent() > kBytesForStrangers && neighbours_.would_look_up(stranger);
  }

  void watch_all() {
    if (!watcher_) {
      watcher_.emplace(epoll_create1(EPOLL_CLOEXEC), "create an epoll instance");
    }
    for (const auto& [port, socket] : sockets_) {
      epoll_event event{.events = EPOLLIN, .data = {.ptr = socket.get()}};
      if (epoll_ctl(watcher_->get(), EPOLL_CTL_ADD, socket->descriptor(), &event) != 0 &&
          errno != EEXIST) {
        throw_system_error("watch a UDP socket");
      }
    }
  }

  Address address_;
  std::uint8_t dscp_;
  const mem::MbufPool& pool_;
  Counters& counters_;
  std::unordered_map<std::uint16_t, std::unique_ptr<UdpSocket>> sockets_;
  SourceSockets& shared_;
  KernelNeighbours neighbours_;
  std::vector<const UdpSocket*> sources_;
  std::optional<Descriptor> watcher_;
  std::uint64_t past_overruns_ = 0;
  Time polled_at_{};
  bool was_lone_ = false;
  UdpReader reader_;
  UdpWriter writer_;
};

class UdpLink final : public Link {
 public:
  UdpLink(const Address& address, std::uint16_t max_frame, std::uint8_t dscp)
      : shape_(measure(address, max_frame)),
        dscp_(dscp),
        pool_(kMbufs, max_frame, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG),
        sources_(address, dscp) {}

  [[nodiscard]] Shape shape() const override { return shape_; }
  [[nodiscard]] Health health() const override {
    return {"kernel UDP", kernel_subnet(shape_.address).has_carrier};
  }

  std::unique_ptr<Queue> open_queue(Counters& counters) override {
    return std::make_unique<UdpQueue>(shape_.address, dscp_, pool_, sources_, counters);
  }

 private:
  // Frames are only in mbufs on their way to the kernel.
  static constexpr unsigned kMbufs = 2047;

  static Shape measure(const Address& address, std::uint16_t max_frame) {
    // The kernel charges a datagram its buffer, a power of two, and its bookkeeping.
    const std::size_t charge = (2 * std::size_t{max_frame}) + 512;
    const std::size_t frames = UdpSocket(address, 0).receive_buffer_bytes() / charge;
    return {.address = address,
            .traits = {.max_frame = max_frame,
                       .queue_frames = static_cast<std::uint16_t>(
                           std::clamp<std::size_t>(frames, 1, UINT16_MAX)),
                       .queue_target = kKernelQueueTarget},
            .burst = std::min(kBatchFrames, kBatchBytes / max_frame),
            .subnet_bits = kernel_subnet(address).bits,
            .cheap_queues = true};
  }

  Shape shape_;
  std::uint8_t dscp_;
  mem::MbufPool pool_;
  SourceSockets sources_;
};

}  // namespace

std::unique_ptr<Link> open_udp_link(std::string_view ip, OptionList& options) {
  const Address address = require_ip(ip, options);
  const std::uint16_t mtu = take_mtu(options, address).value_or(kUsualMtu);
  const std::uint8_t dscp = take_dscp(options);
  options.finish();
  return std::make_unique<UdpLink>(address, mtu - ip_and_udp_bytes(address), dscp);
}

}  // namespace tern::link
