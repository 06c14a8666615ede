#include "pmd_glue/ethdev/neighbours.hpp"

#include <rte_hash.h>

#include <chrono>

namespace tern::link {
namespace {

constexpr Duration kRetryUnknown = std::chrono::milliseconds(10);
constexpr Duration kRetryKnown = std::chrono::seconds(1);
constexpr Duration kTrustedFor = std::chrono::seconds(30);

rte_hash* create_table(std::size_t capacity) {
  const std::string name = mem::unique_name("arp");
  rte_hash_parameters parameters{};
  parameters.name = name.c_str();
  parameters.entries = static_cast<std::uint32_t>(capacity);
  parameters.key_len = sizeof(Ipv4);
  parameters.socket_id = SOCKET_ID_ANY;
  // With this, adding fails only when every entry is taken.
  parameters.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE;
  rte_hash* table = rte_hash_create(&parameters);
  if (table == nullptr) {
    mem::throw_allocation_failure("the neighbour table");
  }
  return table;
}

}  // namespace

Neighbours::Neighbours(std::size_t capacity)
    : table_(create_table(capacity), rte_hash_free), entries_(capacity) {}

Neighbours::Entry* Neighbours::find(Ipv4 ip) {
  const int position = rte_hash_lookup(table_.get(), &ip);
  return position >= 0 ? &entries_[static_cast<std::size_t>(position)] : nullptr;
}

Neighbours::Entry& Neighbours::add(Ipv4 ip) {
  int position = rte_hash_add_key(table_.get(), &ip);
  while (position < 0) {
    rte_hash_del_key(table_.get(), &entries_[next_victim_++ % entries_.size()].station.ip);
    position = rte_hash_add_key(table_.get(), &ip);
  }
  return entries_[static_cast<std::size_t>(position)] = {.station = {.ip = ip}};
}

Neighbours::Answer Neighbours::resolve(Ipv4 ip, Time now) {
  Entry* found = find(ip);
  Entry& entry = found != nullptr ? *found : add(ip);
  const bool ask = now >= entry.next_request;
  if (ask) {
    entry.next_request = now + (entry.known ? kRetryKnown : kRetryUnknown);
  }
  return {entry.known ? &entry.station.mac : nullptr, ask};
}

void Neighbours::learn(const Station& neighbour, bool addressed_us, Time now) {
  Entry* entry = find(neighbour.ip);
  if (entry == nullptr && addressed_us) {
    entry = &add(neighbour.ip);
  }
  if (entry != nullptr) {
    *entry = {neighbour, true, now + kTrustedFor};
  }
}

}  // namespace tern::link
