#pragma once

#include <rdma/fi_domain.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include <tern/tern.hpp>

#include "fabric/object.hpp"

namespace tern::fabric {

/// Makes the other objects, and keeps every endpoint's worker open to the registered memory.
class Domain final : public Object<Domain, fid_domain> {
 public:
  Domain(const fi_info& info, void* context);

  [[nodiscard]] const Address& address() const { return address_; }

  void add(Worker& worker);
  void remove(Worker& worker);

  /// The key works at every endpoint, later ones too.
  Key expose(std::span<std::byte> memory, Rights rights);
  void withdraw(Key key);

 private:
  struct Exposed {
    std::span<std::byte> memory;
    Rights rights;
    Key key;
  };

  Lock lock_of_all_;
  Address address_;
  std::size_t most_regions_;
  std::vector<Worker*> workers_;
  /// By the low bits of their keys, which must differ.
  std::map<std::uint16_t, Exposed> exposed_;
  std::uint16_t next_place_ = 0;
};

}  // namespace tern::fabric
