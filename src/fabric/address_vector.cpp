#include "fabric/address_vector.hpp"

#include <algorithm>
#include <cstdio>

#include "fabric/addresses.hpp"

namespace tern::fabric {
namespace {

const char* describe_name(fid_av* /*vector*/, const void* name, char* out, std::size_t* size) {
  const Address address = read_name(name, sizeof(sockaddr_in6)).value_or(Address{});
  *size = 1 + static_cast<std::size_t>(std::snprintf(out, *size, "fi_sockaddr_in%s://%s",
                                                     address.is_ipv4() ? "" : "6",
                                                     to_string(address).c_str()));
  return out;
}

}  // namespace

AddressVector::AddressVector(Domain& domain, fi_av_attr& attributes, void* context)
    : Object(FI_CLASS_AV, context, domain.lock()), domain_(domain) {
  static fi_ops_av table{sizeof table,
                         kCall<&AddressVector::insert>,
                         kCall<&AddressVector::insert_service>,
                         kUnsupported,
                         kCall<&AddressVector::remove>,
                         kCall<&AddressVector::look_up>,
                         describe_name,
                         kUnsupported};
  ops = &table;
  require(attributes.name == nullptr && (attributes.flags & ~FI_SYMMETRIC) == 0, FI_ENOSYS);
  if (attributes.type == FI_AV_UNSPEC) {
    attributes.type = FI_AV_TABLE;
  }
}

const Address& AddressVector::at(fi_addr_t number) const {
  require(number < addresses_.size() && addresses_[number].port != 0);
  return addresses_[number];
}

fi_addr_t AddressVector::number_of(const Address& address) const {
  const auto found = numbers_.find({address.ip, address.port});
  return found != numbers_.end() ? found->second : FI_ADDR_NOTAVAIL;
}

fi_addr_t AddressVector::add(const std::optional<Address>& address) {
  if (!address || !address->is_host() || address->port == 0) {
    return FI_ADDR_NOTAVAIL;
  }
  const fi_addr_t number =
      vacant_.empty() ? addresses_.size() : vacant_.extract(vacant_.begin()).value();
  addresses_.resize(std::max(addresses_.size(), number + 1));
  addresses_[number] = *address;
  numbers_.emplace(Name(address->ip, address->port), number);
  return number;
}

int AddressVector::insert(const void* names, std::size_t count, fi_addr_t* numbers,
                          std::uint64_t flags, void* context) {
  require((flags & ~(FI_MORE | FI_SYNC_ERR)) == 0, FI_EBADFLAGS);
  const std::size_t size = name_bytes(domain_->address().is_ipv4());
  int inserted = 0;
  for (std::size_t index = 0; index < count; ++index) {
    const fi_addr_t number =
        add(read_name(static_cast<const std::byte*>(names) + (index * size), size));
    inserted += number != FI_ADDR_NOTAVAIL ? 1 : 0;
    if (numbers != nullptr) {
      numbers[index] = number;
    }
    if ((flags & FI_SYNC_ERR) != 0) {
      static_cast<int*>(context)[index] = number != FI_ADDR_NOTAVAIL ? 0 : FI_EADDRNOTAVAIL;
    }
  }
  return inserted;
}

int AddressVector::insert_service(const char* node, const char* service, fi_addr_t* number,
                                  std::uint64_t flags, void* context) {
  sockaddr_in6 name{};
  std::size_t size = sizeof name;
  const int family = domain_->address().is_ipv4() ? AF_INET : AF_INET6;
  write_name(resolve(node, service, family).value_or(Address{}), &name, &size);
  return insert(&name, 1, number, flags, context);
}

void AddressVector::remove(fi_addr_t* numbers, std::size_t count, std::uint64_t flags) {
  require(flags == 0, FI_EBADFLAGS);
  for (const fi_addr_t number : std::span(numbers, count)) {
    const Address& address = at(number);
    const auto [first, last] = numbers_.equal_range({address.ip, address.port});
    numbers_.erase(std::find_if(first, last, [&](auto& each) { return each.second == number; }));
    addresses_[number] = {};
    vacant_.insert(number);
    for (Watcher* watcher : watchers) {
      watcher->forget(number);
    }
  }
}

void AddressVector::look_up(fi_addr_t number, void* name, std::size_t* size) const {
  write_name(at(number), name, size);
}

}  // namespace tern::fabric
