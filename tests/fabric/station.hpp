#pragma once

#include <gtest/gtest.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace tern::test {

using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

/// Asks for these on loopback. Change it before answer() to ask for more.
Info hints_for(std::uint64_t caps);
/// Null if the provider has none.
Info answer(const fi_info& hints);

/// An endpoint in a domain of its own, with one queue and a counter of what it transmits.
class Station {
 public:
  static constexpr int kPatienceMs = 60'000;

  explicit Station(std::uint64_t caps, std::uint64_t queue_flags = 0,
                   fi_threading threading = FI_THREAD_DOMAIN);
  ~Station();
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;

  /// Another on the same domain, queue and address vector.
  fid_ep* add_endpoint();
  void close_endpoints();
  fi_addr_t insert(fid_ep* other) const;
  fid_mr* expose(void* start, std::size_t size, std::uint64_t access);

  struct Result : fi_cq_err_entry {
    fi_addr_t source = FI_ADDR_NOTAVAIL;
  };
  /// Waits for the next entry, good or bad.
  [[nodiscard]] Result next() const;
  /// Whether nothing comes for a moment.
  [[nodiscard]] bool stays_quiet() const;

  Info info;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* vector = nullptr;
  fid_cq* queue = nullptr;
  fid_cntr* sent = nullptr;
  fid_cntr* accessed = nullptr;
  fid_ep* endpoint = nullptr;

 private:
  std::uint64_t queue_flags_;
  std::vector<fid_ep*> endpoints_;
  std::vector<fid_mr*> regions_;
};

}  // namespace tern::test
