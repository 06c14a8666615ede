#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perf/nat.hpp"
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

  /// For Tern's provider: adds the other's aliases to `others`, up to `count` in all.
  void add_aliases(const std::string& link, std::size_t count);

  /// Returns the contexts of a burst of completions.
  std::span<const fi_cq_entry> poll();

  fid_ep* endpoint = nullptr;
  std::vector<fi_addr_t> others;
  /// Of the other's region.
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  std::size_t inject_limit = 0;
  std::size_t queue_limit = 0;

 private:
  void add_other(const Address& other);
  template <class Object>
  void own(int result, const char* call, Object* const& object);

  struct Objects : std::vector<fid*> {
    Objects() = default;
    ~Objects();
    Objects(const Objects&) = delete;
    Objects& operator=(const Objects&) = delete;
  };

  std::unique_ptr<fi_info, void (*)(fi_info*)> info_{nullptr, fi_freeinfo};
  /// The endpoint's last frames need it.
  std::optional<Nat> nat_;
  Objects objects_;
  fid_av* vector_ = nullptr;
  Address own_;
  Address other_;
  fid_cq* queue_ = nullptr;
  std::array<fi_cq_entry, 256> entries_{};
};

}  // namespace tern::perf
