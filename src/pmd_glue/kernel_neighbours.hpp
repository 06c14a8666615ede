#pragma once

#include <optional>

#include <tern/address.hpp>

#include "pmd_glue/ip.hpp"
#include "pmd_glue/system_call.hpp"

namespace tern::link {

/// Asks the kernel which of its neighbours it knows, on the interface of one address.
class KernelNeighbours {
 public:
  /// Throws Error.
  explicit KernelNeighbours(const Address& own);

  /// Whether a datagram to `address` would have to wait for ARP or neighbour discovery.
  [[nodiscard]] bool would_look_up(const Address& address) const;

 private:
  Address own_;
  KernelSubnet subnet_;
  /// None where the subnet is not known.
  std::optional<Descriptor> route_;
};

}  // namespace tern::link
