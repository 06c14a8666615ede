#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "perf/plan.hpp"

namespace tern::perf {

/// Throws if a libfabric call's result is an error.
void check_fabric(ssize_t result, const char* call);

/// A reliable endpoint of any libfabric provider, introduced to one other. Every failure throws.
class FabricEndpoint {
 public:
  /// The two ends introduce themselves over the stream socket `control`. The other may reach
  /// `region`.
  FabricEndpoint(const std::string& provider, Api api, std::span<std::byte> region, int control);

  /// Returns the contexts of a burst of completions.
  std::span<const fi_cq_entry> poll();

  fid_ep* endpoint = nullptr;
  fi_addr_t other = FI_ADDR_UNSPEC;
  /// Of the other's region.
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  std::size_t inject_limit = 0;
  std::size_t queue_limit = 0;

 private:
  template <class Object>
  void own(int result, const char* call, Object* const& object);

  struct Objects : std::vector<fid*> {
    Objects() = default;
    ~Objects();
    Objects(const Objects&) = delete;
    Objects& operator=(const Objects&) = delete;
  };

  std::unique_ptr<fi_info, void (*)(fi_info*)> info_{nullptr, fi_freeinfo};
  Objects objects_;
  fid_cq* queue_ = nullptr;
  std::array<fi_cq_entry, 256> entries_{};
};

}  // namespace tern::perf
