#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <tern/counters.hpp>

#include "pmd_glue/verbs/device.hpp"
#include "pmd_glue/verbs/directory.hpp"

namespace tern::link::verbs {

/// Every received datagram starts with room for a global route header.
inline constexpr std::uint16_t kGrhBytes = sizeof(ibv_grh);

/// A pool of mbufs that the device can use, registered once.
struct RegisteredPool {
  /// Throws Error.
  RegisteredPool(const Device& device, unsigned count);

  [[nodiscard]] std::uint32_t key_of(const rte_mbuf& segment) const;

  mem::MbufPool pool;
  std::vector<std::unique_ptr<Mapping>> mappings;
  mem::MemoryMap keys;
};

/// One UD queue pair, with its completion queue and the mbufs that it holds.
class QueuePair {
 public:
  static constexpr std::size_t kBurst = 32;

  struct Depths {
    /// Powers of two, of two bursts or more.
    std::uint32_t sends;
    std::uint32_t receives;
  };

  /// Throws Error.
  QueuePair(const Device& device, const RegisteredPool& pool, Depths depths, Counters& counters);

  [[nodiscard]] std::uint32_t number() const { return pair_->qp_num; }
  /// After an error it moves nothing more, and must be replaced.
  [[nodiscard]] bool has_failed() const { return failed_; }
  /// Finds an error that has caused no completion. It takes a system call.
  void check_state();

  struct Received {
    /// The GRH is just before its data.
    mem::Mbuf datagram;
    std::uint32_t immediate;
    std::uint32_t from_queue_pair;
    bool has_grh;
  };
  /// Reaps sends, reposts receives, and adds at most a burst to `received`.
  void poll(std::vector<Received>& received);

  [[nodiscard]] bool has_room() const { return next_send_ - oldest_send_ < sends_.size(); }
  /// Adds a send to the chain; has_room() must hold.
  void add(mem::Mbuf frame, const Destination& to, std::uint32_t queue_pair,
           std::uint32_t immediate);
  void post();

  void count_mbufs(mem::Census& census) const;

 private:
  static constexpr std::size_t kMostSegments = 3;

  struct Send {
    mem::Mbuf frame;
    /// The address handle of the sends before this one, if this is the first with another.
    std::shared_ptr<ibv_ah> earlier_handle;
  };

  void create(const Device& device, Depths depths);
  void repost();

  const RegisteredPool& pool_;
  Counters& counters_;
  std::uint16_t mtu_;
  std::uint32_t inline_limit_ = 0;
  bool failed_ = false;

  // Rings, by counts that wrap. Both kinds of work complete in order.
  std::vector<Send> sends_;
  std::uint32_t oldest_send_ = 0;
  std::uint32_t next_send_ = 0;
  std::vector<mem::Mbuf> receives_;
  std::uint32_t oldest_receive_ = 0;
  std::uint32_t next_receive_ = 0;

  std::shared_ptr<ibv_ah> handle_;
  std::uint32_t unsignalled_ = 0;
  bool chain_has_attachment_ = false;
  std::size_t chain_length_ = 0;
  std::array<ibv_send_wr, kBurst> chain_{};
  std::array<std::array<ibv_sge, kMostSegments>, kBurst> segments_{};

  // Last, so that the device stops before the mbufs and handles go.
  Owned<ibv_cq, ibv_destroy_cq> completions_;
  Owned<ibv_qp, ibv_destroy_qp> pair_;
};

}  // namespace tern::link::verbs
