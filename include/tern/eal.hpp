#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tern {

/// Starts DPDK's EAL and cleans it up at the end. A process can do this once.
///
/// It is optional: a program that called rte_eal_init itself needs none, and a Context that finds
/// no EAL starts one with default_args(1). It must outlive every Context.
class Eal {
 public:
  /// `args` are EAL arguments without a program name, passed on as given. The calling thread
  /// becomes the main lcore but keeps its CPU affinity. Throws Error.
  explicit Eal(const std::vector<std::string>& args = default_args(1));
  ~Eal();
  Eal(const Eal&) = delete;
  Eal& operator=(const Eal&) = delete;

  /// Arguments for an unprivileged start: no hugepages, no PCI probe, no shared files, and `lcores`
  /// lcores that may each run on any allowed CPU. A dedicated engine needs a second lcore.
  static std::vector<std::string> default_args(unsigned lcores);

  /// Pins the calling thread to the CPUs that the EAL arguments gave `lcore_index`, counted from
  /// 0 with the main lcore first. Returns false if there is no such lcore.
  static bool pin_thread(unsigned lcore_index = 0);
};

/// Two net_ring ports wired to each other, for trying both ends in one process.
///
/// It needs a running EAL, and must outlive the contexts on its ports.
class RingPortPair {
 public:
  /// Each port has `queues` queue pairs, from 1 to 16, and queue N faces queue N. Throws Error.
  explicit RingPortPair(unsigned queues);
  RingPortPair() : RingPortPair(1) {}
  ~RingPortPair();
  RingPortPair(const RingPortPair&) = delete;
  RingPortPair& operator=(const RingPortPair&) = delete;

  /// A Config::link for end 0, at 192.0.2.1, or end 1, at 192.0.2.2.
  [[nodiscard]] std::string link(unsigned end) const;

 private:
  struct Ports;
  std::unique_ptr<Ports> ports_;
};

}  // namespace tern
