#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace tern::soak {

/// A forked process, which dies with this object, and with its parent however that ends. The
/// parent must have no other thread.
class Child {
 public:
  /// The child exits with 0 once `body` returns. It leaves Ctrl-C to its parent.
  explicit Child(const std::function<void()>& body);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void signal(int number) const;
  /// As waitpid gives it, once the child has ended.
  std::optional<int> status();
  [[nodiscard]] std::uint64_t resident_bytes() const;

 private:
  pid_t id_;
  std::optional<int> status_;
};

}  // namespace tern::soak
