#pragma once

#include <ostream>

#include <tern/tern.hpp>

namespace tern {

inline std::ostream& operator<<(std::ostream& out, Status status) {
  return out << to_string(status);
}

}  // namespace tern
