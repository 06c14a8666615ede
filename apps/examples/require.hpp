#pragma once

#include <string>

#include <tern/tern.hpp>

/// The examples treat any failure as fatal.
inline void require(tern::Status status) {
  if (status != tern::Status::ok) {
    throw tern::Error(status, std::string(to_string(status)));
  }
}
