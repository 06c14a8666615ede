#include "pmd_glue/link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <string>

#include "pmd_glue/ethdev/ethdev_link.hpp"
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

std::unique_ptr<Link> open_link(std::string_view description, const Settings& settings) {
  const std::string_view head = description.substr(0, description.find(','));
  OptionList options("link " + quoted(description),
                     description.substr(std::min(head.size() + 1, description.size())));
  const std::string_view device = head.substr(head.find(':') + 1);
  if (head.starts_with("udp:")) {
    return open_udp_link(device, options);
  }
  if (head.starts_with("ethdev:") || is_guest(head)) {
    return open_ethdev_link(device, is_guest(head), options, settings);
  }
  if (head.starts_with("verbs:")) {
    return open_verbs_link(device, options, settings);
  }
  options.fail("write udp:IP, ethdev:PORT,ip=IP/N, verbs:IP or guest:PORT,ip=IP/N,pool=NAME");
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
    std::unique_ptr<Link> link = open_link(rail, settings);
    const Address address = link->shape().address;
    const auto address_of = [](const auto& other) { return other->shape().address; };
    if (rails.size() > 1 &&
        (!address.is_host() || std::ranges::count(links, address, address_of) != 0)) {
      all.fail("each rail needs a host address of its own");
    }
    links.push_back(std::move(link));
  }
  return links;
}

bool names_a_guest(std::string_view description) {
  return std::ranges::any_of(split_rails(description), is_guest);
}

}  // namespace tern::link
