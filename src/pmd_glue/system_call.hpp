#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include <tern/status.hpp>

namespace tern::link {

/// Throws the Error for errno.
[[noreturn]] inline void throw_system_error(std::string_view doing, std::string_view remedy = {}) {
  throw Error(Status::system_error,
              fmt::format("cannot {}: {}{}{}", doing, std::generic_category().message(errno),
                          remedy.empty() ? "" : "; ", remedy));
}

/// Owns a file descriptor.
class Descriptor {
 public:
  /// Takes the result of a system call, and throws Error if that failed at `doing`.
  Descriptor(int result, std::string_view doing) : descriptor_(result) {
    if (result < 0) {
      throw_system_error(doing);
    }
  }
  ~Descriptor() { close(descriptor_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace tern::link
