#pragma once

#include <net/if.h>
#include <sys/ioctl.h>

#include <string>

#include "pmd_glue/system_call.hpp"

namespace tern::link {

/// The kernel's interface under an af_packet or af_xdp port. Every call throws Error.
class KernelInterface {
 public:
  explicit KernelInterface(unsigned index);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_up() const { return (query(SIOCGIFFLAGS).ifr_flags & IFF_UP) != 0; }
  [[nodiscard]] int mtu() const { return query(SIOCGIFMTU).ifr_mtu; }

  /// These open the NIC's filters for as long as this exists, even if the process is killed.
  void accept_all_multicast() const;
  void accept_everything() const;

 private:
  [[nodiscard]] ifreq query(unsigned long request) const;
  void join(int membership) const;

  unsigned index_;
  std::string name_;
  Descriptor socket_;
};

}  // namespace tern::link
