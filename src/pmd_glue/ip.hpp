// What the UDP and ethdev links share about IPv4.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pmd_glue/option_list.hpp"

namespace tern::link {

/// In network order.
using Ipv4 = std::uint32_t;

inline constexpr std::uint16_t kIpAndUdpHeaderBytes = 28;

std::optional<Ipv4> parse_ipv4(std::string_view text);
std::string format_ipv4(Ipv4 address);

/// Takes the "mtu" option, which is 1500 by default.
std::uint16_t take_mtu(OptionList& options);

}  // namespace tern::link
