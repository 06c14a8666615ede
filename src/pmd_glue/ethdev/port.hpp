#pragma once

#include <rte_ether.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mempool/mbuf.hpp"
#include "pmd_glue/ethdev/driver.hpp"
#include "pmd_glue/ethdev/kernel_interface.hpp"

namespace tern::link {

/// A started DPDK port, with a queue pair and a pool for each engine.
class Port {
 public:
  struct Needs {
    /// By default 1500, or what the application has set.
    std::optional<std::uint16_t> mtu{};
    std::uint16_t queues = 1;
    bool ipv6 = false;
    std::uint16_t vlan = 0;
    bool offloads = true;
  };

  /// What an application that has started the port lends.
  struct Loan {
    std::string pool;
    /// Without one, the application passes the packets in and out.
    std::optional<std::uint16_t> first_queue;
  };

  /// Configures and starts the port. Throws Error.
  Port(std::string_view name, const Needs& needs);
  /// Changes nothing. Throws Error.
  Port(std::string_view name, const Needs& needs, const Loan& loan);
  /// Stops a port that it started, but leaves it attached, so that it can be opened again.
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  [[nodiscard]] std::uint16_t id() const { return id_; }
  [[nodiscard]] bool is_ours() const { return is_ours_; }
  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] int socket() const;
  [[nodiscard]] const rte_ether_addr& mac() const { return mac_; }
  [[nodiscard]] std::uint16_t mtu() const { return mtu_; }
  [[nodiscard]] std::uint16_t queues() const { return static_cast<std::uint16_t>(pools_.size()); }
  [[nodiscard]] std::optional<std::uint16_t> first_queue() const { return first_queue_; }
  [[nodiscard]] const mem::MbufPool& pool(std::size_t index) const { return *pools_[index]; }
  /// The RTE_ETH_TX_OFFLOAD_* that we may use.
  [[nodiscard]] std::uint64_t offloads() const { return offloads_; }
  /// How many frames can wait in a queue to be received.
  [[nodiscard]] std::uint16_t queue_frames() const { return queue_frames_; }
  /// Of one queue's pool. 0 for a guest, whose application knows.
  [[nodiscard]] unsigned most_mbufs_in_driver() const;

  /// A device that has stopped sending drops what it holds when it is stopped: this queue if it
  /// can, else the whole port. The first says whether it was; call the second until it succeeds.
  [[nodiscard]] bool stop_transmit(std::uint16_t queue) const;
  [[nodiscard]] bool resume_transmit(std::uint16_t queue) const;

 private:
  // Keeps a second context off some queues of the port.
  struct Claim {
    Claim(std::uint16_t of_port, unsigned from, unsigned count);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    std::uint16_t port;
    unsigned first;
    unsigned end;
  };

  void refuse_what_it_cannot_do(const Needs& needs) const;
  void fit_kernel_interface(const Needs& needs);
  void set_up(const Needs& needs);
  void start(const Needs& needs);
  void read_back(const Needs& needs);
  void check(int result, std::string_view doing) const;
  [[noreturn]] void refuse(std::string_view problem) const;

  std::uint16_t id_;
  bool is_ours_;
  std::optional<std::uint16_t> first_queue_;
  Claim claim_;
  Driver driver_;
  std::optional<KernelInterface> kernel_;
  std::vector<std::shared_ptr<mem::MbufPool>> pools_;
  rte_ether_addr mac_{};
  std::uint16_t mtu_ = 0;
  std::uint16_t queue_frames_ = 0;
  std::uint64_t offloads_ = 0;
};

}  // namespace tern::link
