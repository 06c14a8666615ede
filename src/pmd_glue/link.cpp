#include "pmd_glue/link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <string>

#include "pmd_glue/ethdev/ethdev_link.hpp"
#include "pmd_glue/ip.hpp"
#include "pmd_glue/option_list.hpp"
#include "pmd_glue/udp_link.hpp"
#include "pmd_glue/verbs/verbs_link.hpp"

namespace tern::link {
namespace {

std::vector<std::string_view> split_rails(std::string_view description) {
  std::vector<std::string_view> rails;
  for (const auto rail : std::views::split(description, ';')) {
    rails.emplace_back(rail.begin(), rail.end());
  }
  rails.resize(std::max<std::size_t>(rails.size(), 1));
  return rails;
}

bool is_guest(std::string_view description) {
  return description.starts_with("guest:");
}

/// One link, as in "KIND:DEVICE,OPTIONS".
struct Description {
  explicit Description(std::string_view text)
      : head(text.substr(0, text.find(','))),
        device(head.substr(head.find(':') + 1)),
        options("link " + quoted(text), text.substr(std::min(head.size() + 1, text.size()))) {
    if (!is_port() && !head.starts_with("udp:") && !head.starts_with("verbs:")) {
      options.fail("write udp:IP, ethdev:PORT,ip=IP/N, verbs:IP or guest:PORT,ip=IP/N,pool=NAME");
    }
  }

  [[nodiscard]] bool is_port() const { return head.starts_with("ethdev:") || is_guest(head); }

  std::string_view head;
  std::string_view device;
  OptionList options;
};

std::unique_ptr<Link> open_link(Description of, const Settings& settings) {
  if (of.is_port()) {
    return open_ethdev_link(of.device, is_guest(of.head), of.options, settings);
  }
  if (of.head.starts_with("udp:")) {
    return open_udp_link(of.device, of.options);
  }
  return open_verbs_link(of.device, of.options, settings);
}

}  // namespace

Links open_links(std::string_view description, const Settings& settings) {
  const OptionList all("link " + quoted(description), "");
  const std::vector<std::string_view> rails = split_rails(description);
  if (rails.size() > kMaxRails) {
    all.fail(fmt::format("a context can have at most {} rails", kMaxRails));
  }
  Links links;
  for (const std::string_view rail : rails) {
    std::unique_ptr<Link> link = open_link(Description(rail), settings);
    const Address address = link->shape().address;
    const auto address_of = [](const auto& other) { return other->shape().address; };
    if (rails.size() > 1 &&
        (!address.is_host() || std::ranges::contains(links, address, address_of))) {
      all.fail("each rail needs a host address of its own");
    }
    links.push_back(std::move(link));
  }
  return links;
}

Address first_address(std::string_view description) {
  Description first(split_rails(description).front());
  return first.is_port() ? take_port_address(first.options)
                         : require_ip(first.device, first.options);
}

bool names_a_guest(std::string_view description) {
  return std::ranges::any_of(split_rails(description), is_guest);
}

}  // namespace tern::link
