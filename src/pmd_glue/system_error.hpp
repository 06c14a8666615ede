#pragma once

#include <fmt/core.h>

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

}  // namespace tern::link
