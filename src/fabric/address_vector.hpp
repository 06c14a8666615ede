#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "fabric/domain.hpp"

namespace tern::fabric {

/// Numbers addresses from 0, as a map or as a table. Endpoints connect only when they use one.
class AddressVector final : public Object<AddressVector, fid_av> {
 public:
  AddressVector(Domain& domain, fi_av_attr& attributes, void* context);

  /// Throws unless it has been inserted.
  [[nodiscard]] const Address& at(fi_addr_t number) const;
  /// FI_ADDR_NOTAVAIL if it has not.
  [[nodiscard]] fi_addr_t number_of(const Address& address) const;

  class Watcher {
   public:
    virtual ~Watcher() = default;
    virtual void forget(fi_addr_t number) = 0;
  };
  std::vector<Watcher*> watchers;

 private:
  using Name = std::pair<decltype(Address::ip), std::uint16_t>;

  fi_addr_t add(const std::optional<Address>& address);
  int insert(const void* names, std::size_t count, fi_addr_t* numbers, std::uint64_t flags,
             void* context);
  int insert_service(const char* node, const char* service, fi_addr_t* number, std::uint64_t flags,
                     void* context);
  void remove(fi_addr_t* numbers, std::size_t count, std::uint64_t flags);
  void look_up(fi_addr_t number, void* name, std::size_t* size) const;

  Use<Domain> domain_;
  /// One with port 0 is vacant.
  std::vector<Address> addresses_;
  std::set<fi_addr_t> vacant_;
  std::multimap<Name, fi_addr_t> numbers_;
};

}  // namespace tern::fabric
