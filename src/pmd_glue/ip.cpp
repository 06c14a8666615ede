#include "pmd_glue/ip.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>

#include <tern/address.hpp>
#include <tern/status.hpp>

namespace tern::link {

std::optional<Ipv4> parse_ipv4(std::string_view text) {
  Ipv4 address = 0;
  return inet_pton(AF_INET, std::string(text).c_str(), &address) == 1 ? std::optional(address)
                                                                      : std::nullopt;
}

std::string format_ipv4(Ipv4 address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

std::uint16_t take_mtu(OptionList& options) {
  return options.take_number<std::uint16_t>("mtu", 1500, 1028, 9000);
}

}  // namespace tern::link

namespace tern {

Address Address::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::optional<link::Ipv4> ip = link::parse_ipv4(text.substr(0, colon));
  const std::optional<std::uint16_t> port =
      colon == std::string_view::npos ? kDefaultPort
                                      : link::parse_number<std::uint16_t>(text.substr(colon + 1));
  if (!ip || !port || *port == 0) {
    throw Error(
        Status::invalid_argument,
        fmt::format("address {} is not A.B.C.D or A.B.C.D:PORT, with a port from 1 to 65535",
                    link::quoted(text)));
  }
  return from_ipv4(*ip, *port);
}

std::string to_string(const Address& address) {
  return fmt::format("{}:{}", link::format_ipv4(address.ipv4()), address.port);
}

}  // namespace tern
