#pragma once

#include <memory>

#include <tern/config.hpp>

namespace tern {

namespace lcore {
class Site;
}

/// One open link and the engines that poll it. Workers are made from it, on any thread.
///
/// The link stays open until the context and all its workers are destroyed, in any order.
class Context {
 public:
  /// Opens the link, and starts the EAL first if nobody has. Throws Error.
  explicit Context(const Config& config = {});

  /// Dedicated or inline, never automatic.
  [[nodiscard]] Mode mode() const noexcept;
  [[nodiscard]] const Settings& settings() const noexcept;

 private:
  friend class Worker;
  std::shared_ptr<lcore::Site> site_;
};

}  // namespace tern
