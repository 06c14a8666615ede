#include "pmd_glue/verbs/directory.hpp"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "pmd_glue/ip.hpp"
#include "pmd_glue/system_call.hpp"

namespace tern::link::verbs {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr Duration kPollInterval = milliseconds(1);
constexpr Duration kHurriedPollInterval = microseconds(50);
constexpr Duration kHurryFor = milliseconds(10);
constexpr int kMostEventsAtOnce = 64;
// The kernel would wait four seconds before it repeats a request.
constexpr milliseconds kLookupPatience(1000);
constexpr Duration kRetryAfterRefusal = milliseconds(20);
constexpr Duration kSilenceToDoubt = milliseconds(500);
constexpr int kBacklog = 1024;

// The private data of an answer.
struct Answer {
  std::array<char, 4> magic{'T', 'e', 'r', 'n'};
  std::uint32_t control_queue_pair = 0;
};

}  // namespace

Directory::Directory(const Device& device, std::uint8_t dscp, std::size_t capacity)
    : device_(device),
      dscp_(dscp),
      channel_(open_event_channel()),
      entries_(capacity, device.socket()) {}

std::uint16_t Directory::listen(std::uint16_t port) {
  const Address local{device_.address().ip, port};
  const std::string doing = fmt::format("bind verbs {}", to_string(local));
  CmId id = create_id(channel_.get(), nullptr);
  if (!id || rdma_bind_addr(id.get(), SocketAddress(local).get()) != 0 ||
      rdma_listen(id.get(), kBacklog) != 0) {
    throw_system_error(doing);
  }
  port = be16toh(rdma_get_src_port(id.get()));
  listeners_[port] = std::move(id);
  return port;
}

const Destination* Directory::find(const Address& address, bool expects_answer, Time now) {
  if (recent_ == nullptr || address != recent_address_) {
    recent_ = &entries_[address];
    recent_address_ = address;
  }
  Entry& entry = *recent_;
  if (expects_answer) {
    entry.unanswered_since = std::min(entry.unanswered_since, now);
  }
  const bool known = entry.destination.handle != nullptr;
  if ((!known || now - kSilenceToDoubt > entry.unanswered_since) && now >= entry.next_lookup)
      [[unlikely]] {
    start_lookup(address, entry, now);
  }
  return known ? &entry.destination : nullptr;
}

void Directory::note_heard(const Address& address, std::uint32_t queue_pair) {
  Entry* entry = address == recent_address_ ? recent_ : entries_.find(address);
  if (entry == nullptr) {
    return;
  }
  entry->unanswered_since = kNever;
  const QueuePairNumbers numbers = entry->destination.numbers;
  if (queue_pair != numbers.data && queue_pair != numbers.control && entry->destination.handle)
      [[unlikely]] {
    entry->destination = {};
    entry->next_lookup = {};
  }
}

void Directory::start_lookup(const Address& address, Entry& entry, Time now) {
  entry.lookup = create_id(channel_.get(), &entry);
  const bool started =
      entry.lookup && rdma_resolve_addr(entry.lookup.get(), SocketAddress(device_.address()).get(),
                                        SocketAddress(address).get(), kLookupPatience.count()) == 0;
  entry.next_lookup = now + (started ? kLookupPatience : kRetryAfterRefusal);
  hurry_until_ = now + kHurryFor;
  next_poll_ = now;
}

void Directory::handle_events(QueuePairNumbers own, Time now) {
  rdma_cm_event* event = nullptr;
  for (int i = 0; i < kMostEventsAtOnce && rdma_get_cm_event(channel_.get(), &event) == 0; ++i) {
    // An id can be destroyed only after its event is acknowledged.
    CmId finished;
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
      finished.reset(event->id);
      const Answer answer{.control_queue_pair = htole32(own.control)};
      rdma_conn_param reply{};
      reply.private_data = &answer;
      reply.private_data_len = sizeof answer;
      reply.qp_num = own.data;
      rdma_accept(event->id, &reply);
    } else if (auto* entry = static_cast<Entry*>(event->id->context);
               entry != nullptr && !advance(*event, *entry)) {
      finished = std::move(entry->lookup);
      entry->unanswered_since = entry->destination.handle ? kNever : entry->unanswered_since;
      entry->next_lookup = now + kRetryAfterRefusal;
    }
    rdma_ack_cm_event(event);
  }
  next_poll_ = now + (now < hurry_until_ ? kHurriedPollInterval : kPollInterval);
}

// Returns whether the lookup goes on.
bool Directory::advance(const rdma_cm_event& event, Entry& entry) const {
  if (event.event == RDMA_CM_EVENT_ADDR_RESOLVED) {
    return rdma_resolve_route(event.id, kLookupPatience.count()) == 0;
  }
  if (event.event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
    rdma_conn_param request{};
    return rdma_connect(event.id, &request) == 0;
  }
  const rdma_ud_param& found = event.param.ud;
  if (event.event != RDMA_CM_EVENT_ESTABLISHED || found.private_data_len < sizeof(Answer)) {
    return false;
  }
  const auto answer = mem::load<Answer>(static_cast<const std::byte*>(found.private_data));
  ibv_ah_attr way = found.ah_attr;
  way.grh.traffic_class =
      traffic_class(dscp_ != 0 ? dscp_ : way.grh.traffic_class >> 2U, device_.is_roce());
  if (ibv_ah* handle =
          answer.magic == Answer{}.magic ? ibv_create_ah(device_.domain(), &way) : nullptr) {
    entry.destination = {
        {handle, ibv_destroy_ah}, {found.qp_num, le32toh(answer.control_queue_pair)}, found.qkey};
  }
  return false;
}

}  // namespace tern::link::verbs
