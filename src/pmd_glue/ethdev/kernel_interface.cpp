#include "pmd_glue/ethdev/kernel_interface.hpp"

#include <netpacket/packet.h>
#include <sys/socket.h>

#include <array>

namespace tern::link {

// With no protocol, the socket receives nothing.
KernelInterface::KernelInterface(unsigned index)
    : index_(index),
      socket_(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), "open a packet socket") {
  std::array<char, IF_NAMESIZE> text{};
  if (if_indextoname(index, text.data()) == nullptr) {
    throw_system_error("find the port's interface");
  }
  name_ = text.data();
}

ifreq KernelInterface::query(unsigned long request) const {
  ifreq answer{};
  name_.copy(answer.ifr_name, IF_NAMESIZE - 1);
  if (ioctl(socket_.get(), request, &answer) != 0) {
    throw_system_error("query the port's interface");
  }
  return answer;
}

void KernelInterface::accept_all_multicast() const {
  join(PACKET_MR_ALLMULTI);
}

void KernelInterface::accept_everything() const {
  join(PACKET_MR_PROMISC);
}

void KernelInterface::join(int membership) const {
  const packet_mreq request{
      static_cast<int>(index_), static_cast<unsigned short>(membership), 0, {}};
  if (setsockopt(socket_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) != 0) {
    throw_system_error("open the filters of the port's interface");
  }
}

}  // namespace tern::link
