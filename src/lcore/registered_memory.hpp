#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "pmd_glue/link.hpp"

namespace tern::lcore {

/// The memory that the application has registered, and each link's mapping of it.
class RegisteredMemory {
 public:
  struct Run {
    std::size_t size = 0;
    /// One for each link; null where the link copies.
    std::vector<std::unique_ptr<link::Mapping>> mappings;
  };
  /// By their starts.
  using Runs = std::map<const std::byte*, Run>;

  explicit RegisteredMemory(const link::Links& links) : links_(links) {}

  /// Has the devices map them, all or none. Throws Error.
  [[nodiscard]] Runs map(std::span<const mem::Bytes> runs) const;

  // The engines must be paused for these.

  void publish(Runs runs);
  /// New frames no longer point into them, but the result keeps them mapped. Throws Error.
  [[nodiscard]] Runs withdraw(std::span<const mem::Bytes> runs);

 private:
  const link::Links& links_;
  Runs runs_;
};

}  // namespace tern::lcore
