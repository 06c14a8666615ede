#pragma once

#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tern::link {

/// The number that is the whole of `text`, if it is one.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* end = text.end();
  const std::from_chars_result result = std::from_chars(text.begin(), end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

/// Text from a user, in quotes and with control characters escaped.
std::string quoted(std::string_view text);

/// Adds an item to a list in a message.
inline void append_item(std::string& list, std::string_view item,
                        std::string_view separator = ", ") {
  list.append(list.empty() ? "" : separator).append(item);
}

/// A list such as "ip=10.0.0.1/24,mtu=9000". Every failure throws an Error that names the option.
class OptionList {
 public:
  /// `subject` starts each message.
  OptionList(std::string subject, std::string_view text);

  std::optional<std::string> take(const std::string& key);

  template <class Number>
  std::optional<Number> take_number(const std::string& key, Number least, Number most) {
    const std::optional<std::string> text = take(key);
    const std::optional<Number> value = text ? parse_number<Number>(*text) : std::nullopt;
    if (text && (!value || !(*value >= least && *value <= most))) {
      fail_range(key, *text, static_cast<double>(least), static_cast<double>(most));
    }
    return value;
  }

  /// Refuses the options that were not taken.
  void finish() const;

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  [[noreturn]] void fail_range(std::string_view key, std::string_view text, double least,
                               double most) const;

  std::string subject_;
  std::map<std::string, std::string> values_;
  std::vector<std::string> known_;
};

}  // namespace tern::link
