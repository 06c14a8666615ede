#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <string_view>

namespace tern::test {

/// A file that lasts as long as this does.
class TextFile {
 public:
  explicit TextFile(std::string_view content) {
    EXPECT_EQ(write(descriptor_, content.data(), content.size()), std::ssize(content));
  }
  ~TextFile() { close(descriptor_); }
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_ = memfd_create("text", 0);
};

}  // namespace tern::test
