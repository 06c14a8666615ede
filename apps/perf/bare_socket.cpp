#include <arpa/inet.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "common/tool.hpp"
#include "perf/bare_wire.hpp"

namespace tern::perf {
namespace {

constexpr std::size_t kIpAndUdpBytes = 28;
constexpr std::size_t kBatchBytes = 65507;
constexpr int kReceiveBuffer = 8 << 20;

class BareSocket final : public BareWire {
 public:
  BareSocket(const Address& server, bool serves, std::uint16_t mtu)
      : other_{AF_INET, htons(server.port), {server.ipv4()}, {}} {
    largest_frame = mtu - kIpAndUdpBytes;
    burst = std::min(kLargestBurst, kBatchBytes / largest_frame);
    const int on = 1;
    if (setsockopt(socket_, SOL_UDP, UDP_GRO, &on, sizeof on) != 0 ||
        setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &kReceiveBuffer, sizeof kReceiveBuffer) != 0 ||
        (serves && bind(socket_, reinterpret_cast<sockaddr*>(&other_), sizeof other_) != 0)) {
      throw std::system_error(errno, std::generic_category(), "--bare udp:" + to_string(server));
    }
  }
  ~BareSocket() override { close(socket_); }
  BareSocket(const BareSocket&) = delete;
  BareSocket& operator=(const BareSocket&) = delete;

  bool prepare(std::span<Frame> frames) override {
    std::byte* end = outgoing_.data();
    for (Frame& frame : frames) {
      frame = {end, frame.size()};
      end += frame.size();
    }
    unsent_ = frames;
    return true;
  }

  // One batch: frames of one size, but for a shorter last one.
  bool send() override {
    const auto size = static_cast<std::uint16_t>(unsent_[0].size());
    std::size_t count = 1;
    while (count < unsent_.size() && unsent_[count - 1].size() == size &&
           unsent_[count].size() <= size) {
      ++count;
    }
    iovec bytes{unsent_[0].data(), ((count - 1) * size) + unsent_[count - 1].size()};
    Control control{{CMSG_LEN(sizeof size), SOL_UDP, UDP_SEGMENT}, size};
    const msghdr message{
        &other_, sizeof other_, &bytes, 1, &control, count > 1 ? sizeof control : 0, 0};
    if (sendmsg(socket_, &message, 0) < 0) {
      throw std::system_error(errno, std::generic_category(), "--bare");
    }
    unsent_ = unsent_.subspan(count);
    return unsent_.empty();
  }

  std::span<const Frame> receive() override {
    iovec bytes{incoming_.data(), incoming_.size()};
    Control control{};
    msghdr message{&other_, sizeof other_, &bytes, 1, &control, sizeof control, 0};
    const ssize_t size = std::max<ssize_t>(recvmsg(socket_, &message, MSG_DONTWAIT), 0);
    frames_.clear();
    for (Frame left(incoming_.data(), static_cast<std::size_t>(size)); !left.empty();
         left = left.subspan(frames_.back().size())) {
      const std::size_t most = control.segment != 0 ? control.segment : left.size();
      frames_.push_back(left.first(std::min(left.size(), most)));
    }
    return frames_;
  }

 private:
  struct Control {
    struct {
      std::size_t length;
      int level;
      int type;
    } header;
    /// 0 if the datagram came alone.
    unsigned segment;
  };

  int socket_ = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_in other_;
  std::span<const Frame> unsent_;
  std::vector<Frame> frames_;
  alignas(64) std::array<std::byte, kBatchBytes> outgoing_{};
  alignas(64) std::array<std::byte, kBatchBytes> incoming_{};
};

}  // namespace

std::unique_ptr<BareWire> open_bare_socket(const Address& server, bool serves, std::uint16_t mtu) {
  if (!server.is_ipv4() || server.port == kDefaultPort) {
    apps::usage_error("--bare: give udp:A.B.C.D:PORT, with another port than the server's own");
  }
  return std::make_unique<BareSocket>(server, serves, mtu);
}

}  // namespace tern::perf
