#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace tern {

namespace wire {
class RootKeys;
}

/// What workers share in order to authenticate each other and encrypt; see docs/security.md.
///
/// It keeps only keys derived from the bytes, and wipes those when its last copy goes. Any thread
/// may copy it.
class Secret {
 public:
  static constexpr std::size_t kLeastBytes = 32;
  static constexpr std::size_t kMostBytes = 65536;

  /// None: frames are in the clear.
  Secret() = default;
  /// The bytes should be random, and need not outlive the call. Throws Error.
  explicit Secret(std::span<const std::byte> bytes);
  /// Every byte of a binary file counts. ASCII text is read without a byte-order mark, carriage
  /// returns or white space at its end. Throws Error.
  static Secret from_file(const std::string& path);

  explicit operator bool() const noexcept { return keys_ != nullptr; }
  /// For the library.
  [[nodiscard]] const wire::RootKeys* keys() const noexcept { return keys_.get(); }

 private:
  std::shared_ptr<const wire::RootKeys> keys_;
};

}  // namespace tern
