#pragma once

#include <memory>
#include <string_view>

#include "pmd_glue/link.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern::link {

/// Kernel UDP sockets on the address `ip`, one for each bound port. It has any number of queues.
std::unique_ptr<Link> open_udp_link(std::string_view ip, OptionList& options);

}  // namespace tern::link
