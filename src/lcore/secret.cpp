#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

#include <tern/secret.hpp>
#include <tern/status.hpp>

#include "pmd_glue/system_call.hpp"
#include "proto/wire/keys.hpp"

namespace tern {
namespace {

void check_secret_size(std::size_t size, std::string_view what) {
  if (size < Secret::kLeastBytes) {
    throw Error(Status::invalid_argument,
                fmt::format("{} has {} bytes, and needs {} or more; `head -c {} /dev/urandom` "
                            "gives good ones",
                            what, size, Secret::kLeastBytes, Secret::kLeastBytes));
  }
  if (size > Secret::kMostBytes) {
    throw Error(Status::invalid_argument,
                fmt::format("{} has more than {} bytes", what, Secret::kMostBytes));
  }
}

// Text is the same key however an editor saved it. Random bytes are never all printable.
std::span<char> tidy_if_text(std::span<char> bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const bool has_mark = std::string_view(bytes.data(), bytes.size()).starts_with(kByteOrderMark);
  std::span<char> text = bytes.subspan(has_mark ? kByteOrderMark.size() : 0);
  if (!std::ranges::all_of(text, [](char each) {
        return (each >= ' ' && each <= '~') || each == '\t' || each == '\r' || each == '\n';
      })) {
    return bytes;
  }
  text = text.first(text.size() - std::ranges::remove(text, '\r').size());
  return text.first(std::string_view(text.data(), text.size()).find_last_not_of(" \t\n") + 1);
}

}  // namespace

Secret::Secret(std::span<const std::byte> bytes) {
  check_secret_size(bytes.size(), "the secret");
  keys_ = std::make_shared<const wire::RootKeys>(bytes);
}

// Not through a stream, whose buffer would keep a copy.
Secret Secret::from_file(const std::string& path) {
  const std::string reading = fmt::format("read the key file '{}'", path);
  const link::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), reading);
  const auto buffer = std::make_unique<wire::Wiped<std::array<char, kMostBytes + 1>>>();
  std::size_t size = 0;
  for (ssize_t count = 1; count != 0 && size < buffer->size();) {
    count = read(file.get(), buffer->data() + size, buffer->size() - size);
    if (count < 0 && errno != EINTR) {
      link::throw_system_error(reading);
    }
    size += count > 0 ? static_cast<std::size_t>(count) : 0;
  }
  const std::span<char> key =
      size <= kMostBytes ? tidy_if_text(std::span(*buffer).first(size)) : std::span(*buffer);
  check_secret_size(key.size(), fmt::format("the key file '{}'", path));
  return Secret(std::as_bytes(key));
}

}  // namespace tern
