#include "pmd_glue/kernel_neighbours.hpp"

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "mempool/prefix.hpp"

namespace tern::link {
namespace {

struct NeighbourQuery {
  nlmsghdr header;
  ndmsg neighbour;
  rtattr attribute;
  Ip ip;
};

}  // namespace

KernelNeighbours::KernelNeighbours(const Address& own) : own_(own), subnet_(kernel_subnet(own)) {
  if (subnet_.interface != 0) {
    route_.emplace(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE),
                   "open a netlink socket");
  }
}

bool KernelNeighbours::would_look_up(const Address& address) const {
  if (!route_ || common_prefix(own_, address) < subnet_.bits) {
    return false;
  }
  const std::size_t size = address.is_ipv4() ? sizeof(in_addr) : sizeof(Ip);
  NeighbourQuery query{};
  query.header.nlmsg_len = static_cast<std::uint32_t>(offsetof(NeighbourQuery, ip) + size);
  query.header.nlmsg_type = RTM_GETNEIGH;
  query.header.nlmsg_flags = NLM_F_REQUEST;
  query.neighbour.ndm_family = address.is_ipv4() ? AF_INET : AF_INET6;
  query.neighbour.ndm_ifindex = static_cast<int>(subnet_.interface);
  query.attribute = {static_cast<unsigned short>(RTA_LENGTH(size)), NDA_DST};
  std::ranges::copy(std::span(address.ip).last(size), query.ip.begin());

  // The answer starts as the query does, and is there by the time that send() returns.
  const bool answered = send(route_->get(), &query, query.header.nlmsg_len, MSG_DONTWAIT) > 0 &&
                        recv(route_->get(), &query, sizeof query, MSG_DONTWAIT) > 0;
  return !answered || query.header.nlmsg_type != RTM_NEWNEIGH ||
         (query.neighbour.ndm_state & ~(NUD_INCOMPLETE | NUD_FAILED)) == 0;
}

}  // namespace tern::link
