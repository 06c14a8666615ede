#pragma once

#include <rte_ether.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "mempool/mbuf.hpp"

namespace tern::link {

/// A DPDK port, started with one queue each way and a pool of its own. What one driver does
/// differently from another is known here.
class Port {
 public:
  /// Throws Error.
  Port(std::string_view name, std::uint16_t mtu);
  /// Stops the port but leaves it attached, so that it can be opened again.
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  [[nodiscard]] std::uint16_t id() const { return claim_.id; }
  [[nodiscard]] const mem::MbufPool& pool() const { return pool_; }
  [[nodiscard]] const rte_ether_addr& mac() const { return mac_; }
  /// How many frames can wait to be received.
  [[nodiscard]] std::uint16_t queue_frames() const;
  [[nodiscard]] bool needs_single_frames() const;
  [[nodiscard]] bool polls_without_system_call() const;

 private:
  // Keeps a second context off the port.
  struct Claim {
    explicit Claim(std::string_view name);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    std::uint16_t id;
  };

  void check(int result, std::string_view doing) const;

  Claim claim_;
  mem::MbufPool pool_;
  std::string driver_;
  std::uint16_t rx_descriptors_;
  rte_ether_addr mac_{};
};

}  // namespace tern::link
